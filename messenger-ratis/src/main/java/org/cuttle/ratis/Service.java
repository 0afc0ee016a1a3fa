package org.cuttle.ratis;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import org.apache.ratis.client.impl.ClientProtoUtils;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.GroupInfoRequestProto;
import org.apache.ratis.proto.RaftProtos.GroupListRequestProto;
import org.apache.ratis.proto.RaftProtos.GroupManagementRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.LeaderElectionManagementRequestProto;
import org.apache.ratis.proto.RaftProtos.RaftClientReplyProto;
import org.apache.ratis.proto.RaftProtos.RaftClientRequestProto;
import org.apache.ratis.proto.RaftProtos.ReadIndexRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.proto.RaftProtos.SetConfigurationRequestProto;
import org.apache.ratis.proto.RaftProtos.SnapshotManagementRequestProto;
import org.apache.ratis.proto.RaftProtos.StartLeaderElectionRequestProto;
import org.apache.ratis.proto.RaftProtos.TransferLeadershipRequestProto;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftClientRequest;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.thirdparty.com.google.protobuf.MessageLite;
import org.apache.ratis.util.LifeCycle;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Message;

/**
 * Passes incoming calls to a Ratis server, and sends its answers back. One connection's calls are
 * passed one at a time and in order, on a virtual thread. So if the server is slow to take them,
 * flow control makes their sender wait.
 */
final class Service implements Dispatcher {
  private final RaftServer server;

  Service(RaftServer server) {
    this.server = server;
  }

  @Override
  public void onAccepted(Connection caller) {
    caller.attach(new OrderedRequests(this::submit));
  }

  @Override
  public void onMessage(Connection caller, Message request) {
    CompletableFuture<? extends MessageLite> result;
    try {
      if (server.getLifeCycleState() == LifeCycle.State.NEW) {
        throw new IOException(server.getId() + " has not started");
      }
      result = serve(caller, Call.of(request.type()), request.data().asByteBuffer());
    } catch (IOException | RuntimeException e) {
      result = CompletableFuture.failedFuture(e);
    }
    Exchange.answer(caller, request.replier(), result);
  }

  private CompletableFuture<? extends MessageLite> serve(
      Connection caller, Call call, ByteBuffer bytes) throws IOException {
    return switch (call) {
      case REQUEST_VOTE ->
          completedFuture(server.requestVote(RequestVoteRequestProto.parseFrom(bytes)));
      case APPEND_ENTRIES -> server.appendEntriesAsync(AppendEntriesRequestProto.parseFrom(bytes));
      case INSTALL_SNAPSHOT ->
          completedFuture(server.installSnapshot(InstallSnapshotRequestProto.parseFrom(bytes)));
      case START_LEADER_ELECTION ->
          completedFuture(
              server.startLeaderElection(StartLeaderElectionRequestProto.parseFrom(bytes)));
      case READ_INDEX -> server.readIndexAsync(ReadIndexRequestProto.parseFrom(bytes));
      case CLIENT -> encoded(submit(clientRequest(bytes)));
      case CLIENT_IN_ORDER ->
          encoded(
              ((OrderedRequests) requireNonNull(caller.attachment())).add(clientRequest(bytes)));
      case SET_CONFIGURATION ->
          encoded(
              server.setConfigurationAsync(
                  ClientProtoUtils.toSetConfigurationRequest(
                      SetConfigurationRequestProto.parseFrom(bytes))));
      case TRANSFER_LEADERSHIP ->
          encoded(
              server.transferLeadershipAsync(
                  ClientProtoUtils.toTransferLeadershipRequest(
                      TransferLeadershipRequestProto.parseFrom(bytes))));
      case MANAGE_GROUP ->
          encoded(
              server.groupManagementAsync(
                  ClientProtoUtils.toGroupManagementRequest(
                      GroupManagementRequestProto.parseFrom(bytes))));
      case MANAGE_SNAPSHOT ->
          encoded(
              server.snapshotManagementAsync(
                  ClientProtoUtils.toSnapshotManagementRequest(
                      SnapshotManagementRequestProto.parseFrom(bytes))));
      case MANAGE_ELECTION ->
          encoded(
              server.leaderElectionManagementAsync(
                  ClientProtoUtils.toLeaderElectionManagementRequest(
                      LeaderElectionManagementRequestProto.parseFrom(bytes))));
      case LIST_GROUPS ->
          server
              .getGroupListAsync(
                  ClientProtoUtils.toGroupListRequest(GroupListRequestProto.parseFrom(bytes)))
              .thenApply(ClientProtoUtils::toGroupListReplyProto);
      case DESCRIBE_GROUP ->
          server
              .getGroupInfoAsync(
                  ClientProtoUtils.toGroupInfoRequest(GroupInfoRequestProto.parseFrom(bytes)))
              .thenApply(ClientProtoUtils::toGroupInfoReplyProto);
    };
  }

  private CompletableFuture<RaftClientReply> submit(RaftClientRequest request) {
    try {
      return server.submitClientRequestAsync(request);
    } catch (IOException | RuntimeException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  private static RaftClientRequest clientRequest(ByteBuffer bytes) throws IOException {
    return ClientProtoUtils.toRaftClientRequest(RaftClientRequestProto.parseFrom(bytes));
  }

  private static CompletableFuture<RaftClientReplyProto> encoded(
      CompletableFuture<RaftClientReply> reply) {
    return reply.thenApply(ClientProtoUtils::toRaftClientReplyProto);
  }
}
