package org.cuttle.internal.frame;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * Cuts one link's bytes into checked frames. A frame that arrives whole is passed on where it lies.
 * One that arrives in parts is <i>parked</i>: it is copied into a block of its own size until the
 * rest has come, so it never holds on to one of the transport's buffers. Only its worker may use
 * it.
 */
public final class FrameReader {
  private static final byte TLS_ALERT = 21;
  private static final byte TLS_HANDSHAKE = 22;
  private static final byte TLS_MAJOR_VERSION = 3;

  private final Allocator pool;
  private final Checksum checksum;
  private final Header header = new Header();
  private @Nullable FrameSink sink;
  private @Nullable FragmentSink fragments;

  private @Nullable Block parked;
  private int parkedBytes;
  private int wantedBytes;
  private int fragmentLeft;

  public FrameReader(Allocator pool, Checksum checksum) {
    this.pool = pool;
    this.checksum = checksum;
  }

  /**
   * Says where the next frames go. If {@code fragments} is null, the sink must not admit any
   * FRAGMENT frame.
   */
  public void deliverTo(FrameSink sink, @Nullable FragmentSink fragments) {
    this.sink = sink;
    this.fragments = fragments;
  }

  /** Drops whatever comes from now on. */
  public void stop() {
    sink = null;
    fragmentLeft = 0;
    if (parked != null) {
      parked.release();
      parked = null;
    }
  }

  /** Takes the next bytes of the link, from a buffer whose position and limit it may move. */
  public void read(ByteBuffer view, int offset, int length) throws IOException {
    view.clear();
    int at = offset;
    int end = offset + length;
    while (at < end && sink != null) {
      if (fragmentLeft > 0) {
        at += copyFragment(view, at, end - at);
      } else if (parked != null) {
        at += continueParked(parked, view, at, end - at);
      } else if (view.get(at) == (byte) Header.BUNDLE) {
        at += readBundle(sink, view, at, end - at);
      } else {
        at += readFrame(sink, view, at, end - at);
      }
    }
  }

  /**
   * Returns where the rest of the current fragment goes. Returns null if no fragment is arriving,
   * if the fragment is shorter than {@code leastBytes}, or if it is scattered over parts that are
   * much shorter than that.
   */
  public @Nullable ByteBuffer landing(int leastBytes) {
    if (fragmentLeft == 0 || header.dataLength < leastBytes || sink == null) {
      return null;
    }
    ByteBuffer landing = requireNonNull(fragments).landing(header, fragmentLeft);
    return landing.remaining() >= Math.min(fragmentLeft, leastBytes / 4) ? landing : null;
  }

  /**
   * Returns the block behind the last {@link #landing}, or null if the reader has stopped, which
   * the search for that landing can cause.
   */
  public @Nullable Block landingBlock() {
    return sink == null ? null : requireNonNull(fragments).landingBlock(header);
  }

  public boolean isStopped() {
    return sink == null;
  }

  /**
   * Sets aside a place for the rest of the current fragment, which a one-sided transfer will fill,
   * and goes on to the next frame. That rest must be exactly {@code length} bytes.
   */
  public Gap reserve(int length) throws ProtocolException {
    if (length != fragmentLeft || length <= 0) {
      throw new ProtocolException("its one-sided transfer is not of one fragment's data");
    }
    fragmentLeft = 0;
    return requireNonNull(fragments).reserve(header, length);
  }

  public void onLanded(int length) throws IOException {
    if (sink != null) {
      fragmentLeft -= length;
      requireNonNull(fragments).onLanded(header, length);
    }
  }

  /** Reads a bundle, or parks its start. Returns how many bytes it has taken. */
  private int readBundle(FrameSink sink, ByteBuffer view, int at, int available)
      throws IOException {
    if (available < Bundle.HEADER_BYTES) {
      return park(view, at, available, Bundle.HEADER_BYTES, 0);
    }
    long word = view.getLong(at);
    int bodyBytes = Bundle.checkedBodyBytes(word);
    int frameBytes = Bundle.HEADER_BYTES + bodyBytes;
    if (available < frameBytes) {
      // The copy of a parked bundle's data is counted once the bundle is whole.
      return park(view, at, available, frameBytes, 0);
    }
    int bodyAt = at + Bundle.HEADER_BYTES;
    if (checksum.of(view, bodyAt, bodyBytes) != Bundle.bodyChecksum(view, at, word)) {
      throw new CorruptFrameException("a frame's payload fails its checksum", false);
    }
    sink.onBundle(Bundle.flagsOf(word), view, bodyAt, bodyAt + bodyBytes);
    return frameBytes;
  }

  /** As {@link #readBundle}, for any other frame. Of a fragment it takes only the header. */
  private int readFrame(FrameSink sink, ByteBuffer view, int at, int available) throws IOException {
    if (!Header.isKind(view.get(at) & 0xFF)) {
      boolean tls =
          (view.get(at) == TLS_HANDSHAKE || view.get(at) == TLS_ALERT)
              && available > 1
              && view.get(at + 1) == TLS_MAJOR_VERSION;
      throw tls
          ? new CorruptFrameException.UnexpectedTls()
          : new CorruptFrameException("the bytes are not a Cuttle frame", false);
    }
    if (available < Header.BYTES) {
      return park(view, at, available, Header.BYTES, 0);
    }
    if (!Header.isIntact(view, at, checksum)) {
      throw new CorruptFrameException("a frame's header fails its checksum", false);
    }
    header.read(view, at);
    header.checkLengths();
    sink.admit(header);
    if (header.kind == Header.FRAGMENT) {
      fragmentLeft = header.dataLength;
      return Header.BYTES;
    }
    int frameBytes = header.frameBytes();
    int dataBytes = frameBytes - Header.BYTES - header.frontLength;
    if (available < frameBytes) {
      return park(view, at, available, frameBytes, dataBytes);
    }
    int frontAt = at + Header.BYTES;
    if (checksum.of(view, frontAt, header.frontLength) != header.frontChecksum
        || (!header.has(Header.FRAGMENTED)
            && checksum.of(view, frontAt + header.frontLength, dataBytes) != header.dataChecksum)) {
      throw new CorruptFrameException(
          "a frame's payload fails its checksum", header.kind >= Header.MESSAGE);
    }
    sink.onFrame(header, view, frontAt);
    return frameBytes;
  }

  /**
   * Adds bytes to the parked frame, and returns how many it took. Once {@link #wantedBytes} have
   * come, the frame is read again from its start.
   */
  private int continueParked(Block block, ByteBuffer view, int at, int available)
      throws IOException {
    int taken = Math.min(available, wantedBytes - parkedBytes);
    block.bytes().put(parkedBytes, view, at, taken);
    parkedBytes += taken;
    if (parkedBytes == wantedBytes) {
      parked = null;
      try {
        ByteBuffer whole = block.view(checksum);
        read(whole, 0, parkedBytes);
        boolean wasBundle = parked == null && whole.get(0) == (byte) Header.BUNDLE;
        if (wasBundle && sink != null && fragments != null) {
          fragments.onCopied(Bundle.dataBytes(whole, Bundle.HEADER_BYTES, parkedBytes));
        }
      } finally {
        block.release();
      }
    }
    return taken;
  }

  private int copyFragment(ByteBuffer view, int at, int available) throws IOException {
    ByteBuffer landing =
        requireNonNull(fragments).landing(header, Math.min(available, fragmentLeft));
    int length = landing.remaining();
    landing.put(landing.position(), view, at, length);
    requireNonNull(fragments).onCopied(length);
    onLanded(length);
    return length;
  }

  /**
   * Keeps the start of a frame until {@code wanted} bytes of it have come. Of those, {@code
   * dataBytes} are a message's data, and are counted as copied.
   */
  private int park(ByteBuffer view, int at, int available, int wanted, int dataBytes) {
    parked = pool.take(wanted);
    parked.bytes().put(0, view, at, available);
    parkedBytes = available;
    wantedBytes = wanted;
    if (fragments != null) {
      fragments.onCopied(dataBytes);
    }
    return available;
  }
}
