package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import org.cuttle.frame.Greeting;
import org.cuttle.frame.Header;
import org.cuttle.frame.Refusal;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/** The dialler's side of one handshake: HELLO out, WELCOME in, SYNC out, SYNC in. Its worker's. */
final class Attempt implements Wire.Owner {
  /** Exactly one of these is called, unless the attempt is aborted. */
  interface Outcome {
    void onSynced(Wire wire, Greeting welcome, ByteBuffer positions);

    void onRefused(Refusal refusal);

    void onFailed(IOException cause, boolean hadOpened);
  }

  private final Connection connection;
  private final Station station;
  private final @Nullable String expectedType;
  private final Outcome outcome;
  private final Timer timeout;
  private @Nullable Wire wire;
  private @Nullable Greeting welcome;
  private boolean opened;

  Attempt(Connection connection, @Nullable String expectedType, Outcome outcome) {
    this.connection = connection;
    this.station = connection.station;
    this.expectedType = expectedType;
    this.outcome = outcome;
    this.timeout = station.worker.newTimer(this::onTimeout);
  }

  void dial(String scheme, InetSocketAddress address, int workerHint) {
    wire = new Wire(station, scheme, this);
    timeout.fireAt(station.worker.nowNanos() + station.engine.settings.handshakeNanos);
    try {
      wire.bind(station.driver(scheme).dial(address, workerHint, wire));
    } catch (IOException | RuntimeException e) {
      onFailure(Wire.asFailure(e));
    }
  }

  boolean hasOpened() {
    return opened;
  }

  void abort() {
    timeout.cancel();
    wire().close();
  }

  @Override
  public void onOpen() {
    opened = true;
    Lifecycle lifecycle = connection.lifecycle;
    int flags =
        (connection.policy.lossless ? Greeting.LOSSLESS : 0)
            | (connection.policy.role == Policy.Role.PEER ? Greeting.SYMMETRIC : 0)
            | (lifecycle.isEstablished() ? Greeting.RESUMING : 0);
    try {
      wire()
          .send(Header.HELLO, station.greeting(lifecycle.token(), flags, connection.lane).encode());
    } catch (IOException e) {
      onFailure(e);
    }
  }

  @Override
  public void admit(Header header) throws ProtocolException {
    if (header.kind != Header.REFUSE
        && header.kind != (welcome == null ? Header.WELCOME : Header.SYNC)) {
      throw new ProtocolException("it does not follow Cuttle's handshake");
    }
  }

  @Override
  public void onFrame(Header header, ByteBuffer bytes, int frontAt) throws IOException {
    ByteBuffer body = Wire.body(header, bytes, frontAt);
    if (header.kind == Header.REFUSE) {
      refused(Refusal.decode(body));
    } else if (welcome != null) {
      timeout.cancel();
      outcome.onSynced(wire(), welcome, body);
    } else {
      welcome = Greeting.decode(body);
      if (expectedType != null && !expectedType.equals(welcome.type())) {
        String text = "its type is '%s', not '%s'".formatted(welcome.type(), expectedType);
        refused(new Refusal(Refusal.REJECTED, text));
      } else {
        wire().send(Header.SYNC, connection.lifecycle.leaveLink());
      }
    }
  }

  @Override
  public void onFailure(IOException cause) {
    abort();
    outcome.onFailed(cause, opened && !(cause instanceof SocketTimeoutException));
  }

  private void refused(Refusal refusal) {
    abort();
    outcome.onRefused(refusal);
  }

  private void onTimeout() {
    long millis = station.engine.settings.handshakeNanos / 1_000_000;
    onFailure(new SocketTimeoutException("no handshake within " + millis + " ms"));
  }

  private Wire wire() {
    return requireNonNull(wire);
  }
}
