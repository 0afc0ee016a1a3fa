package org.cuttle.internal.link;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.security.cert.X509Certificate;
import java.util.ArrayDeque;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.cuttle.LinkInfo;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.frame.FragmentSink;
import org.cuttle.internal.frame.FrameReader;
import org.cuttle.internal.frame.FrameSink;
import org.cuttle.internal.frame.Gap;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.EngineFailures;
import org.cuttle.internal.runtime.Transports;
import org.cuttle.internal.runtime.WorkerContext;
import org.cuttle.internal.runtime.WorkerShutdown;
import org.cuttle.internal.session.GatherList;
import org.cuttle.internal.session.Workspace;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.tls.TlsLink;
import org.cuttle.internal.tls.TlsWorkspace;
import org.cuttle.internal.worker.Timer;
import org.cuttle.internal.worker.Worker;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Reservation;
import org.jspecify.annotations.Nullable;

/**
 * Wraps a transport's {@link Link}, so that its owner reads and writes whole frames and not bytes.
 * It keeps the frame that has been partly read, and the frames that the link has not yet taken in
 * full. It also puts TLS around the link if the messenger uses TLS. Only the link's worker may use
 * it, except where a method says otherwise.
 */
public final class FramedLink implements LinkHandler {
  /**
   * Receives the link's frames and events. The owner is first a handshake, and then the
   * connection's message path.
   */
  public interface Owner extends FrameSink {
    default void onOpen() {}

    /** A read has been handled, or the link has room again. */
    default void onActivity() {}

    /** The peer speaks TLS, and this end does not. Returns false to have the link fail. */
    default boolean onUnexpectedTls(String cause) {
      return false;
    }

    /** The link has failed, and is closed. */
    void onFailure(IOException cause);

    /**
     * The engine threw while it worked on the link, which is closed. The link reports the exception
     * itself, so the owner need not.
     */
    void onEngineFailure(Throwable thrown);
  }

  /** Makes a link that reports to a handler. */
  public interface Opener {
    Link open(LinkHandler handler) throws IOException;
  }

  /** Some work on the link. If the work throws, the link fails. */
  public interface Step {
    void run() throws IOException;
  }

  private record ControlFrame(int kind, int type, ByteBuffer body) {}

  /** A token of the largest size takes nine frames, and other frames come one at a time. */
  private static final int MAX_QUEUED_FRAMES = 64;

  /** How long a last frame is given to reach the peer. */
  private static final long LINGER_NANOS = 1_000_000_000;

  /** How long a device may go on writing to a caller's buffer after the call has ended. */
  private static final long GRACE_NANOS = 1_000_000_000;

  private final String scheme;
  private final Worker worker;
  private final Workspace workspace;
  private final Allocator allocator;
  private final WorkerShutdown shutdown;
  private final EngineFailures failures;
  private final @Nullable TlsWorkspace tls;
  private final FrameReader reader;
  private @Nullable Owner owner;
  private @Nullable Link link;
  private @Nullable GatherList gather;
  private @Nullable Timer linger;
  private final ArrayDeque<ReservedGap> spareReservations = new ArrayDeque<>(0);

  /** The frames about the link itself that wait until it has taken all that was gathered. */
  private final ArrayDeque<ControlFrame> queued = new ArrayDeque<>(0);

  private @Nullable Authentication authentication;
  private Counters counters;
  private boolean muted;
  private boolean opened;
  private long lastHeardNanos;
  private long lastWroteNanos;

  public FramedLink(WorkerContext context, EngineFailures failures, String scheme) {
    this.scheme = scheme;
    this.worker = context.worker();
    this.workspace = context.workspace();
    this.allocator = context.allocator();
    this.shutdown = context.shutdown();
    this.failures = failures;
    this.tls = scheme.equals(Transports.SELF) ? null : context.tls();
    this.counters = context.counters();
    this.reader = workspace.newReader();
  }

  /** Makes the link, inside TLS if the messenger has that. The accepting end passes no host. */
  public void open(Owner owner, Opener opener, @Nullable String dialledHost) throws IOException {
    handTo(owner, null);
    if (tls == null) {
      link = opener.open(this);
    } else {
      TlsLink secure = new TlsLink(tls, dialledHost, this);
      link = secure.over(opener.open(secure));
    }
    shutdown.addLinks(1);
  }

  public String scheme() {
    return scheme;
  }

  /** Any thread may call it. */
  public boolean hasTls() {
    return tls != null;
  }

  /**
   * Returns whether the link is that of {@link org.cuttle.Messenger#self}, which no stranger can
   * dial.
   */
  public boolean isInProcess() {
    return scheme.equals(Transports.SELF);
  }

  public void setAuthentication(Authentication authentication) {
    this.authentication = authentication;
  }

  /** Throws unless a frame about authentication is due. */
  public void admitAuthentication(Header header) throws ProtocolException {
    if (authentication == null || !authentication.expects(header.kind)) {
      throw new ProtocolException("it does not follow Cuttle's authentication");
    }
  }

  /** Takes a frame that {@link #admitAuthentication} has let through. */
  public void onAuthentication(int kind, ByteBuffer body) throws IOException {
    requireNonNull(authentication).onFrame(kind, body);
  }

  /** Runs a step that no read or write of the link has caused, and fails the link if it throws. */
  public void run(Step step) {
    Owner before = owner;
    try {
      step.run();
    } catch (Throwable e) {
      fail(before, e);
    }
  }

  public @Nullable X509Certificate peerCertificate() {
    return link instanceof TlsLink secure ? secure.peerCertificate() : null;
  }

  /**
   * Returns how much longer the certificate that admitted the peer stays valid. Without TLS that is
   * for ever.
   */
  long validNanos() {
    return link instanceof TlsLink secure ? secure.validNanos() : Long.MAX_VALUE;
  }

  /** From now on frames go to {@code owner}, and the data of fragments to {@code fragments}. */
  public void handTo(Owner owner, @Nullable FragmentSink fragments) {
    this.owner = owner;
    reader.deliverTo(owner, fragments);
  }

  public void countInto(Counters counters) {
    this.counters = counters;
  }

  public InetSocketAddress remoteAddress() {
    return requireNonNull(link).remoteAddress();
  }

  /** Describes the link, which must be open. */
  public LinkInfo info() {
    return new LinkInfo(
        scheme(),
        requireNonNull(link).localAddress(),
        remoteAddress(),
        link instanceof TlsLink secure ? Optional.of(secure.session()) : Optional.empty());
  }

  /** Returns the link's way of reaching published memory, if it has one. Under TLS it has none. */
  public @Nullable DirectAccess directAccess() {
    return link == null ? null : link.directAccess();
  }

  /** Returns whether the link came up, even if a TLS handshake on it never finished. */
  public boolean hasOpened() {
    return opened || (link instanceof TlsLink secure && secure.hasOpenedBeneath());
  }

  long lastHeardNanos() {
    return lastHeardNanos;
  }

  long lastWroteNanos() {
    return lastWroteNanos;
  }

  /** Returns whether the link has yet to take some of what was committed to it. */
  public boolean isBlocked() {
    return gather != null && !gather.isEmpty();
  }

  public GatherList gather() {
    if (gather == null) {
      gather = workspace.takeGather();
    }
    return gather;
  }

  /** Writes what has been gathered. Returns whether the link took all of it. */
  public boolean write() throws IOException {
    GatherList gathered = gather;
    if (gathered != null && !gathered.isEmpty() && link != null) {
      lastWroteNanos = worker.nowNanos();
      link.write(gathered.pieces());
      if (isBlocked()) {
        return false;
      }
    }
    dropGather();
    return true;
  }

  /** Sends a frame about the link itself, as soon as the link has room. */
  public void send(int kind, ByteBuffer body) throws IOException {
    send(kind, 0, body);
  }

  void send(int kind, int type, ByteBuffer body) throws IOException {
    if (queued.size() >= MAX_QUEUED_FRAMES) {
      throw new IOException("it has stopped reading");
    }
    queue(kind, type, body);
    if (!isBlocked()) {
      writeQueued();
    }
  }

  /**
   * As {@link #send}, but the frame leaves only with the next one, or at {@link #closeAfterPeer}.
   */
  public void queue(int kind, int type, ByteBuffer body) {
    queued.add(new ControlFrame(kind, type, body));
  }

  /** Stops delivering frames, even those of the read in hand. */
  public void stopReading() {
    reader.stop();
  }

  /** Leaves the link open, but neither reads nor writes, and tells nobody if it fails. */
  public void mute() {
    muted = true;
    letGo();
    queued.clear();
    dropGather();
  }

  /**
   * Writes what has been gathered, and closes the link when the peer has closed its end, or after
   * {@link #LINGER_NANOS}. Closing at once could cut off the last frame.
   */
  public void closeAfterPeer() {
    letGo();
    if (link != null) {
      linger = worker.newTimer(this::close);
      linger.fireAt(worker.nowNanos() + LINGER_NANOS);
      onWritable();
    }
  }

  public void close() {
    opened = hasOpened();
    mute();
    if (linger != null) {
      linger.cancel();
    }
    if (link != null) {
      link.close();
      link = null;
      shutdown.addLinks(-1);
    }
  }

  @Override
  public void count(Counter counter, long amount) {

    counters.add(counter, amount);
  }

  @Override
  public void onOpen() {
    opened = true;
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
    lastHeardNanos = worker.nowNanos();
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

  /**
   * Returns the address of a landing buffer's position. The address comes from the block behind the
   * buffer, because getting it from the buffer would allocate a memory segment.
   */
  @Override
  public long addressOf(ByteBuffer landing) {
    Block block = reader.landingBlock();
    return block == null
        ? LinkHandler.super.addressOf(landing)
        : block.address() + landing.position();
  }

  @Override
  public void onLanded(int length) {
    lastHeardNanos = worker.nowNanos();
    Owner before = owner;
    try {
      reader.onLanded(length);
      afterRead();
    } catch (Throwable e) {
      fail(before, e);
    }
  }

  @Override
  public @Nullable Reservation reserve(int length) {
    Owner before = owner;
    try {
      if (reader.isStopped()) {
        return null;
      }
      ReservedGap reserved =
          spareReservations.isEmpty() ? new ReservedGap() : spareReservations.removeLast();
      return reserved.cover(reader.reserve(length), length);
    } catch (Throwable e) {
      fail(before, e);
      return null;
    }
  }

  @Override
  public void onWritable() {
    try {
      if (!muted && writeQueued() && owner != null) {
        owner.onActivity();
      }
    } catch (Throwable e) {
      fail(owner, e);
    }
  }

  @Override
  public void onFailure(IOException cause) {
    Owner last = owner;
    if (last != null && !opened && cause instanceof SSLException) {
      closeAfterPeer(); // So that the alert, which tells the peer why, is not cut off.
    } else {
      close();
    }
    if (last != null) {
      last.onFailure(cause);
    }
  }

  /** Returns a control frame's body. */
  public static ByteBuffer body(Header header, ByteBuffer bytes, int frontAt) {
    return bytes.slice(frontAt, header.frontLength).order(LITTLE_ENDIAN);
  }

  /**
   * Reports what a callback threw. The owner may have let go of the link during that callback, so
   * {@code before} is the owner that it had when the callback began.
   */
  private void fail(@Nullable Owner before, Throwable thrown) {
    if (thrown instanceof CorruptFrameException.UnexpectedTls
        && owner != null
        && owner.onUnexpectedTls(String.valueOf(thrown.getMessage()))) {
      return;
    }
    if (thrown instanceof IOException cause) {
      onFailure(cause);
      return;
    }
    Owner last = owner != null ? owner : before;
    close();
    if (last != null) {
      last.onEngineFailure(thrown);
    }
    failures.report(thrown);
  }

  /** Writes what has been gathered, and then what is queued. Returns whether the link took all. */
  private boolean writeQueued() throws IOException {
    while (write()) {
      ControlFrame next = queued.poll();
      if (next == null || link == null) {
        return true;
      }
      gather().addControl(next.kind(), next.type(), next.body());
    }
    return false;
  }

  private void letGo() {
    owner = null;
    reader.stop();
    if (authentication != null) {
      authentication.stop();
    }
  }

  private void afterRead() {
    if (owner != null) {
      owner.onActivity();
    }
  }

  private void dropGather() {
    if (gather != null) {
      workspace.recycle(gather);
      gather = null;
    }
  }

  /**
   * The place that a one-sided transfer will fill. It holds a reference to its block, so that the
   * block is not reused while a device may write to it, even if the session ends.
   *
   * <p>A device needs one contiguous range of bulk memory. If the gap is not such a range, the
   * transfer fills a block of the pool, and its bytes are copied from there.
   */
  private final class ReservedGap implements Reservation, Destination.Writer {
    private @Nullable Block block;
    private int offset;
    private @Nullable Gap gap;

    /** The caller's buffer, if the device writes to that. */
    private @Nullable Destination destination;

    private @Nullable Timer grace;
    private boolean isCopied;
    private int landed;

    Reservation cover(Gap covered, int length) {
      Block target = covered.block();
      int at = covered.offset();
      isCopied = target.contiguousBytes(at) < length || target.partAt(at).region() == null;
      block = isCopied ? allocator.takeBulk(length) : target.partAt(at).retain();
      offset = isCopied ? 0 : target.offsetInPart(at);
      landed = 0;
      gap = covered;
      destination = isCopied ? null : covered.destination();
      if (destination != null) {
        destination.enterBeside(this);
      }
      return this;
    }

    /** Only closing the link stops a device, so the transfer first gets some time to finish. */
    @Override
    public void stop() {
      grace =
          worker.newTimer(
              () -> onFailure(new IOException("it did not finish an unwanted reply in time")));
      grace.fireAt(worker.nowNanos() + GRACE_NANOS);
    }

    @Override
    public void onLanded(int length) {
      lastHeardNanos = worker.nowNanos();
      Owner before = owner;
      try {
        if (!reader.isStopped()) {
          Gap filled = requireNonNull(gap);
          if (isCopied) {
            filled.block().write(filled.offset(), requireNonNull(block).bytes(), landed, length);
            counters.onCopied(length);
            landed += length;
          }
          filled.onLanded(length);
          afterRead();
        }
      } catch (Throwable e) {
        fail(before, e);
      }
    }

    @Override
    public BulkRegion region() {
      return requireNonNull(requireNonNull(block).region());
    }

    @Override
    public long address() {
      return requireNonNull(block).address() + offset;
    }

    @Override
    public void release() {
      Block held = requireNonNull(block);
      block = null;
      gap = null;
      held.release();
      if (grace != null) {
        grace.cancel();
        grace = null;
      }
      if (destination != null) {
        destination.leave(this);
        destination = null;
      }
      spareReservations.add(this);
    }
  }
}
