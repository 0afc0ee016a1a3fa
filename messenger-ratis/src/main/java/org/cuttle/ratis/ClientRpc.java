package org.cuttle.ratis;

import java.io.IOException;
import java.net.SocketException;
import java.time.Duration;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.client.RaftClientConfigKeys;
import org.apache.ratis.client.RaftClientRpc;
import org.apache.ratis.client.impl.ClientProtoUtils;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.proto.RaftProtos.GroupInfoReplyProto;
import org.apache.ratis.proto.RaftProtos.GroupListReplyProto;
import org.apache.ratis.proto.RaftProtos.RaftClientReplyProto;
import org.apache.ratis.proto.RaftProtos.RaftClientRequestProto;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.protocol.GroupInfoRequest;
import org.apache.ratis.protocol.GroupListRequest;
import org.apache.ratis.protocol.GroupManagementRequest;
import org.apache.ratis.protocol.LeaderElectionManagementRequest;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftClientRequest;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.SetConfigurationRequest;
import org.apache.ratis.protocol.SnapshotManagementRequest;
import org.apache.ratis.protocol.TransferLeadershipRequest;
import org.apache.ratis.protocol.exceptions.TimeoutIOException;
import org.apache.ratis.thirdparty.com.google.protobuf.MessageLite;
import org.cuttle.Connection;

/**
 * A Ratis client's transport, which sends both its ordinary and its administrative requests. Any
 * thread may call it.
 */
final class ClientRpc implements RaftClientRpc {
  private record Encoded(Call call, MessageLite proto) {}

  private final ClientId id;
  private final Peers peers;
  private final long timeoutMillis;
  private final long watchTimeoutMillis;

  ClientRpc(ClientId id, RaftProperties properties, Peers peers) {
    this.id = id;
    this.peers = peers;
    this.timeoutMillis =
        RaftClientConfigKeys.Rpc.requestTimeout(properties).toLong(TimeUnit.MILLISECONDS);
    this.watchTimeoutMillis =
        RaftClientConfigKeys.Rpc.watchRequestTimeout(properties).toLong(TimeUnit.MILLISECONDS);
  }

  @Override
  public RaftClientReply sendRequest(RaftClientRequest request) throws IOException {
    Connection to = route(request);
    Duration timeout = timeoutOf(request);
    if (request instanceof GroupListRequest list) {
      return ClientProtoUtils.toGroupListReply(
          Exchange.call(
              to,
              Call.LIST_GROUPS,
              ClientProtoUtils.toGroupListRequestProto(list),
              timeout,
              GroupListReplyProto.parser()));
    }
    if (request instanceof GroupInfoRequest info) {
      return ClientProtoUtils.toGroupInfoReply(
          Exchange.call(
              to,
              Call.DESCRIBE_GROUP,
              ClientProtoUtils.toGroupInfoRequestProto(info),
              timeout,
              GroupInfoReplyProto.parser()));
    }
    Encoded encoded = encode(request);
    return ClientProtoUtils.toRaftClientReply(
        Exchange.call(to, encoded.call(), encoded.proto(), timeout, RaftClientReplyProto.parser()));
  }

  /**
   * Only requests to the leader are sent in order. Ratis numbers the requests to one particular
   * server separately, and those need no order.
   */
  @Override
  public CompletableFuture<RaftClientReply> sendRequestAsync(RaftClientRequest request) {
    return start(request.isToLeader() ? Call.CLIENT_IN_ORDER : Call.CLIENT, request);
  }

  @Override
  public CompletableFuture<RaftClientReply> sendRequestAsyncUnordered(RaftClientRequest request) {
    return start(Call.CLIENT, request);
  }

  @Override
  public void addRaftPeers(Collection<RaftPeer> added) {
    peers.add(added);
  }

  /**
   * Drops the connection after a time-out, since the server may be dead although the link seems to
   * be up. Other failures need nothing here, because {@link Peers#to} replaces a connection that
   * has ended.
   */
  @Override
  public boolean handleException(RaftPeerId server, Throwable failure, boolean reconnect) {
    if (failure instanceof TimeoutIOException) {
      peers.disconnect(server);
    }
    return reconnect || shouldReconnect(failure);
  }

  @Override
  public void close() {
    peers.close();
  }

  private CompletableFuture<RaftClientReply> start(Call call, RaftClientRequest request) {
    try {
      Connection to = route(request);
      if (call == Call.CLIENT_IN_ORDER) {
        joinOrder(to, request);
      }
      return Exchange.start(
              to,
              call,
              ClientProtoUtils.toRaftClientRequestProto(request),
              timeoutOf(request),
              RaftClientReplyProto.parser())
          .thenApply(ClientProtoUtils::toRaftClientReply)
          .thenCompose(ClientRpc::fromLeader)
          .exceptionallyCompose(
              failure ->
                  CompletableFuture.failedFuture(
                      call == Call.CLIENT ? failure : endOrder(to, failure)));
    } catch (IOException | RuntimeException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  /**
   * Ends a connection after one of its ordered requests has failed, and returns the failure to
   * report. After such a failure Ratis starts its sequence of requests afresh, and the server keeps
   * one sequence for each connection, so a new connection is needed. All the other ordered requests
   * on this connection report the first failure too, so that they follow a new leader together.
   */
  private static synchronized Throwable endOrder(Connection connection, Throwable failure) {
    if (connection.attachment() instanceof Throwable first) {
      return first;
    }
    connection.attach(failure);
    connection.markDown();
    return failure;
  }

  /**
   * Checks that the first ordered request on a connection is one that Ratis has marked as the first
   * of a sequence, because the server waits for such a request. Any other request is failed, which
   * makes Ratis start the sequence afresh.
   */
  private static synchronized void joinOrder(Connection connection, RaftClientRequest request)
      throws SocketException {
    if (connection.attachment() == null) {
      if (!request.getSlidingWindowEntry().getIsFirst()) {
        throw new SocketException("The connection to " + connection + " has been replaced");
      }
      connection.attach(Call.CLIENT_IN_ORDER);
    }
  }

  private static CompletableFuture<RaftClientReply> fromLeader(RaftClientReply reply) {
    IOException failure =
        reply.getNotLeaderException() != null
            ? reply.getNotLeaderException()
            : reply.getLeaderNotReadyException();
    return failure == null
        ? CompletableFuture.completedFuture(reply)
        : CompletableFuture.failedFuture(failure);
  }

  private static Encoded encode(RaftClientRequest request) {
    return switch (request) {
      case SetConfigurationRequest it ->
          new Encoded(Call.SET_CONFIGURATION, ClientProtoUtils.toSetConfigurationRequestProto(it));
      case TransferLeadershipRequest it ->
          new Encoded(
              Call.TRANSFER_LEADERSHIP, ClientProtoUtils.toTransferLeadershipRequestProto(it));
      case GroupManagementRequest it ->
          new Encoded(Call.MANAGE_GROUP, ClientProtoUtils.toGroupManagementRequestProto(it));
      case SnapshotManagementRequest it ->
          new Encoded(Call.MANAGE_SNAPSHOT, ClientProtoUtils.toSnapshotManagementRequestProto(it));
      case LeaderElectionManagementRequest it ->
          new Encoded(
              Call.MANAGE_ELECTION, ClientProtoUtils.toLeaderElectionManagementRequestProto(it));
      default -> new Encoded(Call.CLIENT, ClientProtoUtils.toRaftClientRequestProto(request));
    };
  }

  private Connection route(RaftClientRequest request) throws IOException {
    peers.open(() -> peers.builder(id));
    return peers.to(request.getServerId());
  }

  /**
   * Returns how long to wait for a reply. The server enforces the request's own time-out, and its
   * answer must then still travel back, so the configured RPC time-out is added to the request's.
   */
  private Duration timeoutOf(RaftClientRequest request) {
    boolean watch = request.is(RaftClientRequestProto.TypeCase.WATCH);
    return Duration.ofMillis(request.getTimeoutMs() + (watch ? watchTimeoutMillis : timeoutMillis));
  }
}
