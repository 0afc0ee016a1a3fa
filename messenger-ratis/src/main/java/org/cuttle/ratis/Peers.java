package org.cuttle.ratis;

import static java.util.Objects.requireNonNull;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.protocol.exceptions.AlreadyClosedException;
import org.apache.ratis.util.function.CheckedSupplier;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.Tls;
import org.jspecify.annotations.Nullable;

/**
 * Owns the messenger of one Ratis server or client, and keeps one connection to each Ratis server
 * that it calls. Any thread may call it.
 */
final class Peers implements Closeable {
  /**
   * The queue limit. It is large enough not to be reached, because Ratis itself bounds what it has
   * outstanding, by default to 64 MiB at a leader.
   */
  private static final int QUEUE_BYTES = 256 << 20;

  private final RaftProperties properties;
  private final GrpcTls grpcTls;
  private final Map<RaftPeerId, RaftPeer> known = new HashMap<>();
  private final Map<RaftPeerId, Connection> connections = new HashMap<>();
  private @Nullable Messenger messenger;
  private boolean closed;

  /** The messenger starts on first use. Its configuration is tried now, so that a bad one shows. */
  Peers(RaftProperties properties, GrpcTls grpcTls) {
    this.properties = properties;
    this.grpcTls = grpcTls;
    try {
      var _ = builder("trial");
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot configure Cuttle for Ratis: " + e.getMessage(), e);
    }
  }

  /**
   * Returns a builder with the settings for Ratis. Sessions are lossy, because Ratis retries by
   * itself and does better if it learns of a dead peer at once. The worker does not spin, because
   * Ratis has many threads that need the processors.
   */
  MessengerBuilder builder(Object name) throws IOException {
    MessengerBuilder builder =
        Messenger.builder(name.toString())
            .policy(Policy.lossyClient().withQueueLimit(QUEUE_BYTES))
            .spin(Duration.ZERO)
            .receiveMemory(2 << 20)
            .sendMemory(1 << 20)
            .closeTimeout(Duration.ofSeconds(1));
    String settings = properties.get(CuttleRpcType.SETTINGS_KEY);
    if (settings != null) {
      // Ratis says where to listen, and a lossy session is never dialled back.
      builder.configure(Path.of(settings)).configure(Map.of("bind", "none", "advertise", "none"));
    }
    // Every form of TLS in a settings file names authorities.
    if (settings == null || "none".equals(builder.settings().get("tlsAuthorities"))) {
      Tls tls = grpcTls.translate();
      if (tls != null) {
        builder.tls(tls);
      }
    }
    return builder.dispatchOnVirtualThreads();
  }

  Address addressOf(String hostAndPort) {
    Address bare = Address.parse(hostAndPort);
    return new Address(
        properties.get(CuttleRpcType.SCHEME_KEY, bare.scheme()), bare.host(), bare.port());
  }

  /**
   * Returns the messenger, which is started from {@code builder} the first time. The supplier may
   * wait for Ratis, so it is called outside this object's lock.
   */
  Messenger open(CheckedSupplier<MessengerBuilder, IOException> builder) throws IOException {
    Messenger started = started();
    return started != null ? started : start(builder.get());
  }

  synchronized void add(Collection<RaftPeer> peers) {
    for (RaftPeer peer : peers) {
      RaftPeer before = known.put(peer.getId(), peer);
      if (before != null && !Objects.equals(before.getAddress(), peer.getAddress())) {
        disconnect(peer.getId());
      }
    }
  }

  /** After {@link #open}: returns the connection to a server. One that has ended is replaced. */
  synchronized Connection to(RaftPeerId id) throws IOException {
    Connection connection = connections.get(id);
    if (connection == null || !connection.isOpen()) {
      RaftPeer peer = known.get(id);
      if (peer == null || peer.getAddress() == null) {
        throw new ConnectException("The address of " + id + " is not known");
      }
      connection = requireNonNull(started()).connect(addressOf(peer.getAddress()));
      connections.put(id, connection);
    }
    return connection;
  }

  synchronized void disconnect(RaftPeerId id) {
    Connection connection = connections.remove(id);
    if (connection != null) {
      connection.markDown();
    }
  }

  @Override
  public void close() {
    Messenger last;
    synchronized (this) {
      closed = true;
      last = messenger;
      List.copyOf(connections.keySet()).forEach(this::disconnect);
    }
    if (last != null) {
      last.close();
    }
  }

  private synchronized @Nullable Messenger started() throws AlreadyClosedException {
    if (closed) {
      throw new AlreadyClosedException("The Cuttle transport is closed");
    }
    return messenger;
  }

  private synchronized Messenger start(MessengerBuilder builder) throws IOException {
    Messenger started = started();
    messenger = started != null ? started : builder.start();
    return messenger;
  }
}
