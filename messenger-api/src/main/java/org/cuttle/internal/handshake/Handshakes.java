package org.cuttle.internal.handshake;

import java.io.IOException;
import java.net.InetAddress;
import java.net.SocketTimeoutException;
import java.security.cert.X509Certificate;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Address;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.lifecycle.ConnectionTable;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.WorkerConnections;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.Listeners;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.settings.ConnectionPolicy;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.status.DialTarget;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.jspecify.annotations.Nullable;

/**
 * The services that all of one worker's handshakes use, and the list of the handshakes that are
 * under way on links which the worker has accepted. Only that worker may call it, except where a
 * method says otherwise.
 */
public final class Handshakes {
  final MessengerContext messenger;
  final WorkerContext context;
  final ConnectionTable table;
  final Admission admission;
  final DialBack dialBack;
  final DialTurns turns;

  /** How many calls {@link BlockingWork} has under way. Any thread may change it. */
  final AtomicInteger blockingCalls = new AtomicInteger();

  private final WorkerConnections connections;
  private final Listeners listeners;
  private final LinkedHashSet<ServerHandshake> accepting = new LinkedHashSet<>();

  public Handshakes(
      MessengerContext messenger,
      WorkerContext context,
      ConnectionTable table,
      WorkerConnections connections,
      Listeners listeners) {
    this.messenger = messenger;
    this.context = context;
    this.table = table;
    this.connections = connections;
    this.listeners = listeners;
    this.dialBack = new DialBack(messenger, listeners);
    this.turns = new DialTurns(messenger.settings().maxHandshakes);
    this.admission = new Admission(messenger);
  }

  /**
   * Makes a connection on this worker, which can dial if it has a target. Any thread may call it.
   */
  public Lifecycle newConnection(
      ConnectionPolicy policy, Address address, @Nullable DialTarget target) {
    Lifecycle connection = connections.create(policy, address, target);
    if (target != null) {
      connection.setDialer(new Dialer(this, connection));
    }
    return connection;
  }

  public void accept(String scheme, Incoming incoming) {
    boolean taken = false;
    try {
      if (!context.tasks().isStopped()) {
        Driver driver = context.drivers().get(scheme);
        ServerHandshake handshake = new ServerHandshake(this, scheme);
        taken = true;
        handshake.start(handler -> incoming.open(driver, handler));
        accepting.add(handshake);
      }
    } catch (IOException e) {
      messenger
          .warnings()
          .warn(Warning.CANNOT_ACCEPT, "Cannot accept a " + scheme + " link: " + e.getMessage());
    } finally {
      if (!taken) {
        incoming.discard();
      }
    }
    if (accepting.size() > messenger.settings().maxHandshakes) {
      accepting
          .getFirst()
          .makeWay(); // Dropping the oldest means silent links cannot keep peers out.
    }
  }

  public void onReconfigured() {
    turns.resize(messenger.settings().maxHandshakes);
  }

  public void abortAll() {
    List.copyOf(accepting).forEach(ServerHandshake::abort);
  }

  /** Returns the greeting for a link whose other end is {@code remote}. */
  public Greeting greeting(Token token, int flags, int lane, InetAddress remote) {
    boolean symmetric = (flags & Greeting.SYMMETRIC) != 0;
    Settings settings = messenger.settings();
    return new Greeting(
        messenger.instance(),
        token,
        flags,
        context.index(),
        lane,
        settings.maxMessageBytes,
        settings.maxFrontBytes,
        Settings.millis(settings.silenceNanos),
        settings.applicationVersion,
        settings.cluster,
        settings.name,
        settings.type,
        symmetric ? messenger.key().publicText() : "",
        symmetric ? dialBack.ownAddressFor(remote) : "",
        listeners.schemes(),
        listeners.devices().stream().map(Address::toString).toList());
  }

  /**
   * Returns a peer as its greeting and its link describe it. Without a certificate its type is
   * believed if the link has no TLS, if it has had to prove the secret, or if it claims only the
   * default type.
   */
  GreetedPeer peerOf(Greeting greeting, FramedLink link) {
    X509Certificate certificate = link.peerCertificate();
    boolean isTypeBelieved =
        certificate == null
            && (!link.hasTls()
                || messenger.settings().secrets != null
                || greeting.type().equals(Settings.DEFAULT_TYPE));
    return new GreetedPeer(
        greeting.name(),
        greeting.type(),
        greeting.applicationVersion(),
        Optional.ofNullable(certificate),
        Optional.empty(),
        isTypeBelieved);
  }

  FramedLink newLink(String scheme) {
    return new FramedLink(context, messenger.failures(), scheme);
  }

  long deadlineNanos() {
    return context.worker().nowNanos() + messenger.settings().handshakeNanos;
  }

  SocketTimeoutException timedOut() {
    return new SocketTimeoutException(
        "no handshake within " + messenger.settings().handshakeNanos / 1_000_000 + " ms");
  }

  void onFinished(ServerHandshake handshake) {
    accepting.remove(handshake);
  }
}
