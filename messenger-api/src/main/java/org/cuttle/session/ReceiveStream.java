package org.cuttle.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Budget;
import org.cuttle.frame.Bundle;
import org.cuttle.frame.CorruptFrameException;
import org.cuttle.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of one stream, and its window. Owned by its worker, except for {@link #letGo}.
 *
 * <p>The window ends {@code window} bytes past what has arrived, less what the application holds. A
 * large message that the window does not cover has its whole length reserved in the bulk budget,
 * and the window then grows by that length.
 */
public final class ReceiveStream {
  /** No more than half the smallest queue limit, so that no sender waits for a delayed ACK. */
  static final int ACK_EVERY_BYTES = 64 * 1024;

  private final int id;
  private final int window;
  private final Workspace workspace;
  private final SessionListener listener;

  /** The end of the last whole message. */
  private long delivered;

  private long heldBytes;
  private final AtomicLong letGoBytes = new AtomicLong();

  private long advertisedPosition;
  private long advertisedLimit;
  private boolean ackAskedFor;

  private @Nullable Assembly assembly;
  private Budget.@Nullable Claim claim;
  private boolean assembling;
  private boolean ackWhenAssembled;
  private int ackAtFilled;
  private int reservedBytes;
  private int filledAtLastTick;
  private int stalledTicks;

  ReceiveStream(int id, int window, Workspace workspace, SessionListener listener) {
    this.id = id;
    this.window = window;
    this.workspace = workspace;
    this.listener = listener;
  }

  /** Closes the window by what the application keeps. Returns whether that nearly shuts it. */
  public boolean hold(int bytes) {
    heldBytes += bytes;
    return heldBytes - letGoBytes.get() > window - window / 8;
  }

  /** Undoes {@link #hold}. Any thread may call it. */
  public void letGo(int bytes) {
    letGoBytes.addAndGet(bytes);
    listener.onWindowMayOpen();
  }

  void admit(Header header) throws ProtocolException {
    if (header.kind == Header.FRAGMENT) {
      if (!assembling || header.dataLength > assembly().length() - assembly().filled()) {
        throw new ProtocolException("a fragment on stream " + id + " belongs to no message");
      }
      checkWindow(assemblyEnd());
      ackAtFilled = header.has(Header.ACK_NOW) ? assembly().filled() + header.dataLength : -1;
    } else if (assembling) {
      throw new ProtocolException("a message on stream " + id + " starts inside another");
    } else {
      checkWindow(
          delivered + (header.kind == Header.BUNDLE ? header.dataLength : header.frameBytes()));
    }
  }

  void onFrame(Header header, ByteBuffer bytes, int frontAt) {
    Parcel message = workspace.parcel;
    message.read(header, bytes, frontAt);
    if (header.has(Header.FRAGMENTED)) {
      if (assembly == null) {
        assembly = new Assembly(workspace, listener);
      }
      assembly.begin(message);
      assembling = true;
      ackWhenAssembled = header.has(Header.ACK_NOW);
      reserve();
    } else {
      delivered += header.frameBytes();
      ackAskedFor |= header.has(Header.ACK_NOW);
      message.data.setChecksum(header.dataChecksum);
      listener.onMessage(message, this);
    }
  }

  /** Delivers the message of a bundle that starts at {@code at}, and returns its length. */
  int onBundled(ByteBuffer bytes, int at, int end) throws ProtocolException {
    Header header = workspace.header;
    int length = Bundle.readChecked(header, bytes, at, end);
    if (header.flags != id || Session.carriesReplies(id) != (header.kind >= Header.REPLY)) {
      throw new ProtocolException("a bundle on stream " + id + " holds another stream's message");
    }
    Parcel message = workspace.parcel;
    message.read(header, bytes, at + Bundle.PREFIX_BYTES);
    delivered += length;
    listener.onMessage(message, this);
    return length;
  }

  ByteBuffer landing(int length) {
    return assembly().landing(length);
  }

  Block landingBlock() {
    return assembly().block();
  }

  void onLanded(int length, int checksum) throws CorruptFrameException {
    Parcel message = assembly().onLanded(length, checksum);
    ackAskedFor |= assembly().filled() == ackAtFilled;
    if (message != null) {
      delivered = assemblyEnd();
      ackAskedFor |= ackWhenAssembled;
      assembling = false;
      message.reservedBytes = reservedBytes;
      reservedBytes = 0;
      listener.onMessage(message, this);
      reservedBytes = message.reservedBytes;
      endAssembly();
    }
  }

  /** Asks for, or collects, the budget of a large message that the window does not cover. */
  void reserve() {
    if (assembling
        && reservedBytes == 0
        && assemblyEnd() > advertisedLimit
        && assembly().length() > window / 2) {
      if (claim == null) {
        claim = new Budget.Claim(listener::onWindowMayOpen);
      }
      if (workspace.bulk.acquire(assembly().length(), claim)) {
        reservedBytes = assembly().length();
        stalledTicks = -1;
        listener.onWindowMayOpen();
      }
    }
  }

  void describeWaits(Consumer<String> waits) {
    if (claim != null && claim.isWaiting()) {
      waits.accept("a large one waits for room in bulkMemory");
    } else if (assembling) {
      waits.accept(
          "a large one has " + assembly().filled() + " of its " + assembly().length() + " bytes");
    }
    if (heldBytes > letGoBytes.get()) {
      waits.accept(
          "the application holds " + (heldBytes - letGoBytes.get()) + " bytes of the window");
    }
  }

  boolean hasReservation() {
    return reservedBytes > 0;
  }

  /** Returns for how many calls in a row a reserved message has not grown. */
  int countStalledTicks() {
    if (reservedBytes == 0) {
      return 0;
    }
    stalledTicks = assembly().filled() == filledAtLastTick ? stalledTicks + 1 : 0;
    filledAtLastTick = assembly().filled();
    return stalledTicks;
  }

  /** With no link only: the next SYNC tells the peer of the lower position and limit. */
  void dropReservation() {
    if (reservedBytes > 0) {
      assembly().dropData();
      releaseReservation();
      advertisedLimit = delivered + assembly().headBytes();
    }
  }

  int unreservedBytes() {
    return assembling
        ? assembly().heldFrontBytes() + (reservedBytes == 0 ? assembly().heldDataBytes() : 0)
        : 0;
  }

  long partialSerial() {
    return unreservedBytes() > 0 ? assembly().serial() : Long.MAX_VALUE;
  }

  /** With no link only. */
  void dropUnreservedData() {
    if (assembling && reservedBytes == 0) {
      assembly().dropData();
    }
  }

  void leaveBudgetQueue() {
    if (claim != null) {
      workspace.bulk.cancel(claim);
    }
  }

  /** The sender has withdrawn the open message, before any of its data. */
  void onCancel() throws ProtocolException {
    if (!assembling || assembly().filled() > 0) {
      throw new ProtocolException("it cancels a message on stream " + id + " that it cannot");
    }
    delivered += assembly().headBytes() + Session.CANCEL_BYTES;
    abandon();
  }

  /** Returns whether the peer has something to learn. */
  boolean owesAck() {
    return ackAskedFor || delivered != advertisedPosition || limit() > advertisedLimit;
  }

  /** Returns whether the peer is, or soon will be, held up until it learns. */
  boolean mustAckNow() {
    long limit = limit();
    return ackAskedFor
        || delivered - advertisedPosition >= ACK_EVERY_BYTES
        || limit - advertisedLimit >= window / 4
        || (assembling && advertisedLimit < assemblyEnd() && limit >= assemblyEnd());
  }

  void addAck(Gather gather) {
    advertise();
    gather.addAck(id, advertisedPosition, partialBytes(), advertisedLimit);
  }

  /** Writes where a new link must go on from, which may be inside a message's data. */
  void writeResumePosition(ByteBuffer out) {
    advertise();
    out.putLong(delivered + partialBytes()).putLong(advertisedLimit);
  }

  void abandon() {
    leaveBudgetQueue();
    if (assembling) {
      assembling = false;
      endAssembly();
    }
  }

  private int partialBytes() {
    return assembling ? assembly().headBytes() + assembly().filled() : 0;
  }

  private void advertise() {
    advertisedPosition = delivered;
    advertisedLimit = Math.max(advertisedLimit, limit());
    ackAskedFor = false;
  }

  private long limit() {
    long limit = delivered - (heldBytes - letGoBytes.get()) + window + reservedBytes;
    return claim != null && claim.isWaiting() ? Math.min(limit, assemblyEnd() - 1) : limit;
  }

  private void endAssembly() {
    assembly().clear();
    releaseReservation();
  }

  private void releaseReservation() {
    if (reservedBytes > 0) {
      workspace.bulk.release(reservedBytes);
      reservedBytes = 0;
    }
  }

  private void checkWindow(long end) throws ProtocolException {
    if (end > advertisedLimit) {
      throw new ProtocolException(
          "it overruns the window of stream %d by %d bytes".formatted(id, end - advertisedLimit));
    }
  }

  private long assemblyEnd() {
    return delivered + assembly().headBytes() + assembly().length();
  }

  private Assembly assembly() {
    return requireNonNull(assembly);
  }
}
