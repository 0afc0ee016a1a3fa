package org.cuttle.shm.link;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import org.cuttle.metrics.Counter;
import org.cuttle.shm.ring.MappingFaults;
import org.cuttle.shm.ring.RingLayout;
import org.cuttle.shm.ring.RingReader;
import org.cuttle.shm.ring.RingWriter;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A shared-memory link: a ring in each direction, and a Unix socket for wake-ups. End-of-file on
 * that socket says that the peer has gone. Only its worker may use it.
 *
 * <p>The peer can truncate a ring's file, and an access to the ring then faults. So code that
 * touches a ring must call {@link MappingFaults#check} before anything depends on what it found
 * there.
 */
final class ShmLink implements Link {
  /**
   * Large data is handed over in steps of this size, so that the two ends copy at the same time.
   */
  private static final int STEP_BYTES = 32 * 1024;

  /**
   * After data has gone straight to its destination, the next read copies only this much to the
   * read buffer. That is enough for the next headers, so that the data behind them can go straight
   * to its destination too.
   */
  private static final int LOOK_AHEAD_BYTES = 256;

  /**
   * A reader gives back less room than this only at a poll that finds nothing. Giving it back takes
   * a fence, which would otherwise delay the answer to each small message.
   */
  private static final int RELEASE_BYTES = RingLayout.SMALL_CAPACITY / 4;

  private static final int READ_BUDGET_BYTES = 256 * 1024;
  private static final int MAX_REFUSAL_BYTES = 1024;

  private final ShmDriver driver;
  private final SocketChannel socket;
  private final RingFiles files;
  private final InetSocketAddress local;
  private final InetSocketAddress remote;
  private final LinkHandler handler;
  private final ByteBuffer readBuffer;
  private @Nullable RingReader in;
  private @Nullable RingWriter out;
  private @Nullable MappedAccess mapped;
  private boolean opened;
  private boolean blocked;
  private boolean justLanded;

  /** Whether more bytes had come when the last were copied out. */
  private boolean hasMore;

  private boolean peerHasGone;
  private boolean closed;

  /**
   * Whether it has written more at once than a small ring holds, since {@link #shrinkIfUnused} last
   * asked.
   */
  private boolean neededLargeRing;

  // For the driver.
  boolean isPolled;
  long busyAtNanos;

  ShmLink(
      ShmDriver driver,
      SocketChannel socket,
      RingFiles files,
      InetSocketAddress local,
      InetSocketAddress remote,
      LinkHandler handler) {
    this.driver = driver;
    this.socket = socket;
    this.files = files;
    this.local = local;
    this.remote = remote;
    this.handler = handler;
    this.readBuffer = driver.host.readBuffer();
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    if (!opened || closed) {
      blocked = true;
      return;
    }
    try {
      try {
        markBusy();
        handler.count(Counter.DOORBELLS, 1);
        blocked = !copyIn(pieces, requireNonNull(out));
      } finally {
        MappingFaults.check();
      }
    } catch (InternalError e) {
      throw truncated(e);
    }
    if (blocked) {
      handler.count(Counter.STOPS_SOCKET_FULL, 1);
    }
  }

  @Override
  public @Nullable DirectAccess directAccess() {
    if (mapped == null && !closed && in != null && out != null) {
      mapped = new MappedAccess(in, out);
    }
    return mapped;
  }

  @Override
  public InetSocketAddress localAddress() {
    return local;
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return remote;
  }

  @Override
  public void close() {
    if (!closed) {
      closed = true;
      if (mapped != null) {
        mapped.close();
      }
      driver.sockets.close(socket);
      files.close();
      driver.largeRings.release(this);
      driver.host.refund(driver.directory.cost.firstBytes());
      driver.addLinks(-1);
    }
  }

  boolean isClosed() {
    return closed;
  }

  /**
   * Maps both rings, and starts to poll them. The handler hears {@code onOpen} at the next poll.
   */
  void mapRings() throws IOException {
    in = new RingReader(files.mapIncoming());
    out = new RingWriter(files.mapOutgoing());
    busyAtNanos = driver.host.nowNanos();
    driver.startPolling(this);
  }

  /**
   * Reads what has come, and tells a blocked handler if there is room. Returns whether it did any
   * work.
   */
  boolean poll() {
    if (closed) {
      return false;
    }
    if (!opened) {
      opened = true;
      handler.onOpen();
      return true;
    }
    try {
      boolean busy = read(requireNonNull(in));
      if (blocked && !closed && hasRoom()) {
        blocked = false;
        busy = true;
        handler.onWritable();
      }
      if (busy) {
        busyAtNanos = driver.host.nowNanos();
      } else if (peerHasGone) {
        throw new EOFException("the peer closed the link");
      }
      return busy;
    } catch (IOException e) {
      fail(e);
      return true;
    }
  }

  /**
   * Asks the peer for a wake-up. Returns false if there is work already, which may be a failure for
   * {@link #poll} to report.
   */
  boolean tryToSleep() {
    if (closed || !opened || peerHasGone) {
      return closed;
    }
    try {
      RingReader reader = requireNonNull(in);
      try {
        reader.requestWakeUp();
        if (blocked) {
          requireNonNull(out).requestWakeUp();
        }
        return reader.available() == 0 && reader.unreleasedBytes() == 0 && !(blocked && hasRoom());
      } finally {
        MappingFaults.check();
      }
    } catch (IOException | InternalError e) {
      peerHasGone = true;
      return false;
    }
  }

  /**
   * Shrinks the outgoing ring if no write has needed a large one since the last call. Returns
   * whether the link has given up its large ring.
   */
  boolean shrinkIfUnused() {
    boolean needed = neededLargeRing;
    neededLargeRing = false;
    try {
      if (needed || !shrink(requireNonNull(out))) {
        return false;
      }
    } catch (IOException | InternalError e) {
      return false; // The link's next use fails it.
    }
    files.shrink();
    return true;
  }

  private boolean shrink(RingWriter writer) throws IOException {
    try {
      boolean isSmall = writer.shrink();
      wakePeerIf(writer.mustWakeReader());
      return isSmall;
    } finally {
      MappingFaults.check();
    }
  }

  void onSocketReady() {
    if (closed) {
      return;
    }
    ByteBuffer bytes = driver.host.readBuffer().clear().limit(MAX_REFUSAL_BYTES);
    try {
      peerHasGone |= socket.read(bytes) < 0;
    } catch (IOException reset) {
      peerHasGone = true;
    }
    try {
      if (in != null) {
        wakeUp();
      } else if (bytes.flip().hasRemaining() && bytes.get(0) == Preface.ACCEPTED) {
        mapRings();
      } else if (bytes.hasRemaining()) {
        // The text becomes part of a longer sentence, so it loses its own full stop.
        String text = UTF_8.decode(bytes).toString().replaceFirst("\\.$", "");
        throw new ConnectException("it refused: " + text.replaceAll("\\p{C}", "?"));
      } else if (peerHasGone) {
        throw new EOFException("the peer closed the link");
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  /** Copies pieces into the ring, and returns whether all of them fitted. */
  private boolean copyIn(Pieces pieces, RingWriter writer) throws IOException {
    long left = 0;
    for (int i = 0; i < pieces.count(); i++) {
      left += pieces.length(i);
    }
    if (left > RingLayout.SMALL_CAPACITY) {
      neededLargeRing = true;
      if (writer.capacity() == RingLayout.SMALL_CAPACITY
          && driver.largeRings.tryGrow(this, files)) {
        writer.grow();
      }
    }
    for (int room; left > 0 && (room = writer.begin((int) Math.min(left, STEP_BYTES))) > 0; ) {
      left -= room;
      for (int length; room > 0; room -= length) {
        length = Math.min(room, pieces.length(0));
        writer.put(pieces.buffer(0).clear(), pieces.offset(0), length);
        pieces.consume(length);
      }
      writer.publish();
      wakePeerIf(writer.mustWakeReader());
    }
    return left == 0;
  }

  /** Large data goes straight to where it is bound. The rest goes through the read buffer. */
  private boolean read(RingReader reader) throws IOException {
    int total = 0;
    do {
      ByteBuffer landing = handler.landing(0);
      ByteBuffer target = landing != null ? landing : readBuffer.clear();
      int most = landing == null && justLanded ? LOOK_AHEAD_BYTES : STEP_BYTES;
      int length = closed ? 0 : copyOut(reader, target, most);
      if (length == 0) {
        break;
      }
      total += length;
      justLanded = landing != null;
      if (justLanded) {
        handler.onLanded(length);
      } else {
        handler.onBytes(target, 0, length);
      }
    } while (hasMore && total < READ_BUDGET_BYTES && !closed);
    return total > 0;
  }

  /** Copies up to {@code most} bytes of one record, and returns how many. */
  private int copyOut(RingReader reader, ByteBuffer target, int most) throws IOException {
    try {
      try {
        int length = Math.min(reader.available(), Math.min(most, target.remaining()));
        if (length > 0) {
          reader.read(target, target.position(), length);
          hasMore = reader.available() > 0;
        }
        if (reader.unreleasedBytes() >= (length == 0 ? 1 : RELEASE_BYTES)) {
          wakePeerIf(reader.release());
        }
        return length;
      } finally {
        MappingFaults.check();
      }
    } catch (InternalError e) {
      throw truncated(e);
    }
  }

  private int unread() throws IOException {
    try {
      try {
        return requireNonNull(out).unread();
      } finally {
        MappingFaults.check();
      }
    } catch (InternalError e) {
      throw truncated(e);
    }
  }

  private boolean hasRoom() throws IOException {
    int capacity = requireNonNull(out).capacity();
    return unread() <= capacity - Math.min(STEP_BYTES, capacity / 2);
  }

  private void wakeUp() throws IOException {
    try {
      markBusy();
      MappingFaults.check();
    } catch (InternalError e) {
      throw truncated(e);
    }
  }

  private void markBusy() {
    busyAtNanos = driver.host.nowNanos();
    if (!isPolled) {
      driver.startPolling(this);
      requireNonNull(in).cancelWakeUp();
    }
  }

  /**
   * Writes a wake-up byte to the socket if the peer is asleep. A byte that does not fit is not
   * needed, since the peer then has wake-ups waiting. If the socket is broken, the link notes that
   * the peer has gone.
   */
  private void wakePeerIf(boolean asleep) {
    if (asleep) {
      // A fault that surfaced inside the socket's locking would leave it locked for ever.
      MappingFaults.check();
      try {
        socket.write(driver.wakeUpByte.clear());
      } catch (IOException gone) {
        peerHasGone = true;
      }
    }
  }

  private void fail(IOException cause) {
    if (!closed) {
      close();
      handler.onFailure(cause);
    }
  }

  private static IOException truncated(InternalError fault) {
    return new IOException("it has truncated its shared memory", fault);
  }
}
