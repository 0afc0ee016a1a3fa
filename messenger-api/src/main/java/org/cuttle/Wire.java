package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.security.cert.X509Certificate;
import org.cuttle.buffer.Block;
import org.cuttle.frame.FrameReader;
import org.cuttle.frame.FrameSink;
import org.cuttle.frame.Header;
import org.cuttle.metrics.Counter;
import org.cuttle.session.Gather;
import org.cuttle.tls.TlsLink;
import org.cuttle.transport.Lease;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.worker.Timer;
import org.jspecify.annotations.Nullable;

/** A link, with the frames that are half read from it and half written to it. Its worker's. */
final class Wire implements LinkHandler {
  /** Whoever has the wire at the moment: a handshake, and then a session. */
  interface Owner extends FrameSink {
    default void onOpen() {}

    /** A read has been handled, or the link has room again. */
    default void onActivity() {}

    /** The wire has failed, and is closed. */
    void onFailure(IOException cause);

    /** The engine threw while it worked on the wire, which is closed. That has been reported. */
    void onEngineFailure(Throwable thrown);
  }

  /** Makes a link that reports to a handler. */
  interface Opener {
    Link open(LinkHandler handler) throws IOException;
  }

  /** How long a last frame is given to reach the peer. */
  private static final long LINGER_NANOS = 1_000_000_000;

  final String scheme;
  private final Station station;
  private final FrameReader reader;
  private @Nullable Owner owner;
  private @Nullable Link link;
  private @Nullable Gather gather;
  private @Nullable Timer linger;
  private @Nullable LandingLease lease;
  private Counters counters;
  private boolean muted;
  private boolean wroteAny;
  private long lastHeardNanos;

  Wire(Station station, String scheme, Owner owner) {
    this.station = station;
    this.scheme = scheme;
    this.counters = station.counters;
    this.owner = owner;
    this.reader = station.workspace.newReader(owner);
  }

  /** Makes the link, inside TLS if the messenger has that. The acceptor passes no host. */
  void open(Opener opener, @Nullable String dialledHost) throws IOException {
    Tls tls = station.engine.settings.tls;
    if (tls == null || scheme.equals(Transports.SELF)) {
      link = opener.open(this);
    } else {
      TlsLink secure =
          new TlsLink(
              station.tlsWorkspace(), () -> tls.newEngine(dialledHost), dialledHost != null, this);
      link = secure.over(opener.open(secure));
    }
    station.onWireOpened();
  }

  @Nullable X509Certificate peerCertificate() {
    return link instanceof TlsLink secure ? secure.peerCertificate() : null;
  }

  void handTo(Owner owner) {
    this.owner = owner;
    reader.redirect(owner);
  }

  void countInto(Counters counters) {
    this.counters = counters;
  }

  InetSocketAddress remoteAddress() {
    return requireNonNull(link).remoteAddress();
  }

  /** Returns whether the link came up, even if a TLS handshake on it never finished. */
  boolean hasCarriedBytes() {
    return wroteAny;
  }

  long lastHeardNanos() {
    return lastHeardNanos;
  }

  /** Returns whether the link has yet to take some of what was committed to it. */
  boolean isBlocked() {
    return gather != null && !gather.isEmpty();
  }

  Gather gather() {
    if (gather == null) {
      gather = station.workspace.takeGather();
    }
    return gather;
  }

  /** Writes what has been gathered. Returns whether the link took all of it. */
  boolean write() throws IOException {
    if (isBlocked() && link != null) {
      link.write(gather().pieces());
      if (isBlocked()) {
        return false;
      }
    }
    dropGather();
    return true;
  }

  /** Sends a handshake frame. */
  void send(int kind, ByteBuffer body) throws IOException {
    gather().addControl(kind, body);
    write();
  }

  /** Stops delivering frames, even those of the read in hand. */
  void stopReading() {
    reader.stop();
  }

  /** Leaves the link open, but neither reads nor writes, and tells nobody if it fails. */
  void mute() {
    muted = true;
    owner = null;
    reader.stop();
    dropGather();
  }

  /** Writes what has been gathered, and closes once the peer has, so that it is not cut off. */
  void closeAfterPeer() {
    owner = null;
    reader.stop();
    if (link != null) {
      linger = station.worker.newTimer(this::close);
      linger.fireAt(station.worker.nowNanos() + LINGER_NANOS);
      onWritable();
    }
  }

  void close() {
    mute();
    if (linger != null) {
      linger.cancel();
    }
    if (link != null) {
      link.close();
      link = null;
      station.onWireClosed();
    }
  }

  @Override
  public void count(Counter counter, long amount) {
    wroteAny |= counter == Counter.DOORBELLS;
    counters.add(counter, amount);
  }

  @Override
  public void onOpen() {
    Owner before = owner;
    try {
      if (before != null) {
        before.onOpen();
      }
    } catch (Throwable e) {
      fail(before, e);
    }
  }

  @Override
  public void onBytes(ByteBuffer buffer, int offset, int length) {
    lastHeardNanos = station.worker.nowNanos();
    Owner before = owner;
    try {
      reader.read(buffer, offset, length);
      afterRead();
    } catch (Throwable e) {
      fail(before, e);
    }
  }

  @Override
  public @Nullable ByteBuffer landing(int leastBytes) {
    try {
      return reader.landing(leastBytes);
    } catch (OutOfMemoryError e) {
      return null; // The bytes then come through onBytes, which can fail the link.
    }
  }

  @Override
  public @Nullable Lease lease(int length) {
    ByteBuffer landing = landing(0);
    Block block = landing == null || landing.remaining() < length ? null : reader.landingBlock();
    if (landing == null || block == null) {
      return null;
    }
    if (lease == null) {
      lease = new LandingLease();
    }
    return lease.take(block, landing.position());
  }

  @Override
  public void onLanded(int length) {
    lastHeardNanos = station.worker.nowNanos();
    Owner before = owner;
    try {
      reader.onLanded(length);
      afterRead();
    } catch (Throwable e) {
      fail(before, e);
    }
  }

  @Override
  public void onWritable() {
    try {
      if (!muted && write() && owner != null) {
        owner.onActivity();
      }
    } catch (Throwable e) {
      fail(owner, e);
    }
  }

  @Override
  public void onFailure(IOException cause) {
    Owner last = owner;
    close();
    if (last != null) {
      last.onFailure(cause);
    }
  }

  /** Returns a control frame's body. */
  static ByteBuffer body(Header header, ByteBuffer bytes, int frontAt) {
    return bytes.slice(frontAt, header.frontLength).order(LITTLE_ENDIAN);
  }

  /** What was thrown may have come from an owner that has let go of the wire since. */
  private void fail(@Nullable Owner before, Throwable thrown) {
    if (thrown instanceof IOException cause) {
      onFailure(cause);
      return;
    }
    Owner last = owner != null ? owner : before;
    close();
    if (last != null) {
      last.onEngineFailure(thrown);
    }
    station.engine.onFailure(thrown);
  }

  private void afterRead() {
    if (owner != null) {
      owner.onActivity();
    }
  }

  private void dropGather() {
    if (gather != null) {
      station.workspace.recycle(gather);
      gather = null;
    }
  }
}
