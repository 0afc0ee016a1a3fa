package org.cuttle.ratis;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcRequestProto;
import org.apache.ratis.proto.RaftProtos.ReadIndexReplyProto;
import org.apache.ratis.proto.RaftProtos.ReadIndexRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteReplyProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.proto.RaftProtos.StartLeaderElectionReplyProto;
import org.apache.ratis.proto.RaftProtos.StartLeaderElectionRequestProto;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.exceptions.TimeoutIOException;
import org.apache.ratis.rpc.RpcType;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.RaftServerRpc;
import org.apache.ratis.server.protocol.RaftServerAsynchronousProtocol;
import org.apache.ratis.thirdparty.com.google.protobuf.MessageLite;
import org.apache.ratis.thirdparty.com.google.protobuf.Parser;
import org.apache.ratis.util.CodeInjectionForTesting;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Messenger;

/**
 * A Ratis server's transport. It makes the server's calls to other servers, and listens for
 * incoming calls, which {@link Service} handles. Any thread may call it.
 */
final class ServerRpc implements RaftServerRpc, RaftServerAsynchronousProtocol {
  /** Where Ratis's tests inject their delays. */
  static final String SEND_SERVER_REQUEST = "CuttleServerRpc.sendServerRequest";

  private final RaftServer server;
  private final Peers peers;
  private final Service service;
  private final Duration timeout;

  ServerRpc(RaftServer server, Peers peers) {
    this.server = server;
    this.peers = peers;
    this.service = new Service(server);
    this.timeout =
        Duration.ofMillis(
            RaftServerConfigKeys.Rpc.requestTimeout(server.getProperties())
                .toLong(TimeUnit.MILLISECONDS));
  }

  @Override
  public RpcType getRpcType() {
    return server.getRpcType();
  }

  @Override
  public void start() throws IOException {
    listen();
  }

  @Override
  public InetSocketAddress getInetSocketAddress() {
    try {
      // Ratis never closes a server that has not started, so only an unknown port is bound early.
      Address wanted = peers.addressOf(ownAddress());
      Address address = wanted.port() == 0 ? listen().address() : wanted;
      return new InetSocketAddress(address.host(), address.port());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void addRaftPeers(Collection<RaftPeer> added) {
    peers.add(added);
  }

  @Override
  public void handleException(RaftPeerId peer, Exception e, boolean reconnect) {
    if (reconnect || e instanceof TimeoutIOException) {
      peers.disconnect(peer);
    }
  }

  @Override
  public RequestVoteReplyProto requestVote(RequestVoteRequestProto request) throws IOException {
    return call(
        Call.REQUEST_VOTE, request.getServerRequest(), request, RequestVoteReplyProto.parser());
  }

  @Override
  public AppendEntriesReplyProto appendEntries(AppendEntriesRequestProto request)
      throws IOException {
    return call(
        Call.APPEND_ENTRIES, request.getServerRequest(), request, AppendEntriesReplyProto.parser());
  }

  @Override
  public InstallSnapshotReplyProto installSnapshot(InstallSnapshotRequestProto request)
      throws IOException {
    return call(
        Call.INSTALL_SNAPSHOT,
        request.getServerRequest(),
        request,
        InstallSnapshotReplyProto.parser());
  }

  @Override
  public StartLeaderElectionReplyProto startLeaderElection(StartLeaderElectionRequestProto request)
      throws IOException {
    return call(
        Call.START_LEADER_ELECTION,
        request.getServerRequest(),
        request,
        StartLeaderElectionReplyProto.parser());
  }

  @Override
  public RaftServerAsynchronousProtocol async() {
    return this;
  }

  @Override
  public CompletableFuture<AppendEntriesReplyProto> appendEntriesAsync(
      AppendEntriesRequestProto request) throws IOException {
    return Exchange.start(
        route(request.getServerRequest(), request),
        Call.APPEND_ENTRIES,
        request,
        timeout,
        AppendEntriesReplyProto.parser());
  }

  @Override
  public CompletableFuture<ReadIndexReplyProto> readIndexAsync(ReadIndexRequestProto request)
      throws IOException {
    return Exchange.start(
        route(request.getServerRequest(), request),
        Call.READ_INDEX,
        request,
        timeout,
        ReadIndexReplyProto.parser());
  }

  @Override
  public void close() {
    peers.close();
  }

  private <T> T call(Call call, RaftRpcRequestProto header, MessageLite request, Parser<T> parser)
      throws IOException {
    return Exchange.call(route(header, request), call, request, timeout, parser);
  }

  private Connection route(RaftRpcRequestProto header, MessageLite request) throws IOException {
    CodeInjectionForTesting.execute(SEND_SERVER_REQUEST, server.getId(), null, request);
    listen();
    return peers.to(RaftPeerId.valueOf(header.getReplyId()));
  }

  /**
   * Returns the messenger, and starts it if need be. Starting cannot be left to {@link #start},
   * because Ratis may ask for the address, or call for votes, before it starts its transport.
   */
  private Messenger listen() throws IOException {
    return peers.open(
        () ->
            peers
                .builder(Objects.requireNonNullElse(server.getId(), "server"))
                .bind(peers.addressOf(ownAddress()))
                .dispatcher(service));
  }

  private String ownAddress() throws IOException {
    RaftProperties properties = server.getProperties();
    String given = properties.get(CuttleRpcType.ADDRESS_KEY);
    if (given != null) {
      return given;
    }
    for (String former : List.of("raft.grpc.server.", "raft.netty.server.")) {
      int port = properties.getInt(former + "port", -1);
      if (port >= 0) {
        return new Address("", properties.get(former + "host", "0.0.0.0"), port).toString();
      }
    }
    for (RaftGroup group : server.getGroups()) {
      RaftPeer own = group.getPeer(server.getId());
      if (own != null && own.getAddress() != null) {
        return own.getAddress();
      }
    }
    return "127.0.0.1:0";
  }
}
