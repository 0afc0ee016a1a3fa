package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CorruptFrameException;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of one stream: it checks frames against the {@link ReceiveWindow}, puts
 * messages together, and decides when to acknowledge them. Only its worker may use it.
 */
final class ReceiveStream {
  /** No more than half the smallest queue limit, so that no sender waits for a delayed ACK. */
  static final int ACK_EVERY_BYTES = 64 * 1024;

  /**
   * A peer that sends less than this counts as stalled, so that a trickle cannot keep memory for
   * ever.
   */
  static final int PROGRESS_BYTES = 64 * 1024;

  final ReceiveWindow window;

  private final int id;
  private final Workspace workspace;
  private final ReceiveListener listener;
  private long ackedPosition;
  private boolean ackAskedFor;
  private boolean recallDue;

  /** The message whose fragments are arriving. */
  private @Nullable Reassembly assembly;

  private boolean ackWhenAssembled;
  private int ackAtFilled;

  /** Where the stream stood when the sweeps that are counted began. */
  private long idleSincePosition;

  private int idleSweeps;

  ReceiveStream(int id, int windowBytes, Workspace workspace, ReceiveListener listener) {
    this.id = id;
    this.window = new ReceiveWindow(windowBytes, listener);
    this.workspace = workspace;
    this.listener = listener;
  }

  void admit(Header header) throws ProtocolException {
    check(header, window.position(), assembly, assembly == null ? 0 : assembly.filled());
    if (header.kind == Header.FRAGMENT) {
      acknowledgeAt(header.has(Header.ACK_NOW) ? assembly().filled() + header.dataLength : -1);
    }
  }

  /**
   * Checks that a frame may follow {@code position} and, after that, {@code filled} bytes of an
   * open message.
   */
  void check(Header header, long position, @Nullable Reassembly open, int filled)
      throws ProtocolException {
    if (header.kind == Header.FRAGMENT) {
      if (open == null || header.dataLength > open.length() - filled) {
        throw new ProtocolException("a fragment on stream " + id + " belongs to no message");
      }
      checkWindow(position + open.streamBytes());
    } else if (open != null) {
      throw new ProtocolException("a message on stream " + id + " starts inside another");
    } else {
      checkWindow(
          position + (header.kind == Header.BUNDLE ? header.dataLength : header.frameBytes()));
    }
  }

  void checkCancel(@Nullable Reassembly open, int filled) throws ProtocolException {
    if (open == null || filled > 0) {
      throw new ProtocolException("it cancels a message on stream " + id + " that it cannot");
    }
  }

  /** Has an ACK sent once that much of the open message's data has landed. */
  void acknowledgeAt(int filled) {
    ackAtFilled = filled;
  }

  /**
   * The position moves only after the listener has a message, so none is acknowledged if it throws.
   */
  void onFrame(Header header, ByteBuffer bytes, int frontAt) {
    if (header.has(Header.FRAGMENTED)) {
      Reassembly announced = takeAssembly();
      announced.begin(header, bytes, frontAt);
      onAnnounced(announced, header.has(Header.ACK_NOW));
    } else {
      MessageDescriptor message = workspace.arrived;
      message.read(header, bytes, frontAt);
      ackAskedFor |= header.has(Header.ACK_NOW);
      message.data.setChecksum(header.dataChecksum);
      listener.onMessage(message, window);
      window.advance(header.frameBytes());
    }
  }

  Reassembly takeAssembly() {
    return workspace.takeAssembly().placedBy(listener);
  }

  void recycle(Reassembly unused) {
    workspace.recycle(unused);
  }

  /** Takes over a message whose first frame has come. */
  void onAnnounced(Reassembly announced, boolean ackNow) {
    assembly = announced;
    ackWhenAssembled = ackNow;
    window.onAnnounced(assemblyEnd(), announced.length());
    listener.onPartial();
  }

  /** Delivers the message of a bundle that starts at {@code at}, and returns its length. */
  int onBundled(ByteBuffer bytes, int at, int end) throws ProtocolException {
    Header header = workspace.header;
    int length = Bundle.readChecked(header, bytes, at, end);
    if ((header.flags & ~Header.HAS_CONTEXT) != id
        || Session.carriesReplies(id) != (header.kind >= Header.REPLY)) {
      throw new ProtocolException("a bundle on stream " + id + " holds another stream's message");
    }
    MessageDescriptor message = workspace.arrived;
    message.read(header, bytes, at + Bundle.PREFIX_BYTES);
    listener.onMessage(message, window);
    window.advance(length);
    return length;
  }

  void onLanded(int length, int checksum) throws CorruptFrameException {
    MessageDescriptor message = assembly().onLanded(length, checksum);
    ackAskedFor |= assembly().filled() == ackAtFilled;
    if (message != null) {
      ackAskedFor |= ackWhenAssembled;
      message.reservedBytes = window.reservedBytes();
      try {
        listener.onMessage(message, window);
        window.advance((int) assembly().streamBytes());
      } finally {
        endAssembly(message.reservedBytes);
      }
    }
  }

  /** The sender has withdrawn the open message, before any of its data. */
  void onCancel() throws ProtocolException {
    checkCancel(assembly, assembly == null ? 0 : assembly.filled());
    window.advance(assembly().headBytes() + Session.CANCEL_BYTES);
    endAssembly(window.reservedBytes());
    window.forgetDemand();
    window.review();
  }

  /** Takes a DEMAND. None can be for more than one message, which is at most {@code mostBytes}. */
  void onDemand(long wantedLimit, long returnedInAll, long mostBytes) throws ProtocolException {
    long floor = Math.min(window.advertised(), lowestLimit());
    window.onDemand(
        Math.clamp(wantedLimit, 0, window.position() + mostBytes), returnedInAll, floor);
    if (!isDataDue() && window.advertised() - floor <= Header.MAX_WHOLE_FRAME_BYTES) {
      idleSweeps = 0; // It has answered any recall.
    }
  }

  /**
   * With no link only: takes back all credit, but for the rest of a message whose data has begun.
   */
  void revokeCredit() {
    recallDue = false;
    idleSweeps = 0;
    window.revoke(lowestLimit());
  }

  /** With no link only: gives up the open message's data, which must come again from its start. */
  void dropData() {
    if (assembly != null) {
      assembly().dropData();
      window.releaseReservation();
    }
    revokeCredit();
  }

  /**
   * Notes whether the stream has moved since the last call, and recalls credit that is lying idle.
   * Returns for how many calls in a row the peer has had memory that it neither used nor returned.
   */
  int sweep(boolean mayRecall) {
    long position = window.position() + partialBytes();
    boolean hasIdleCredit =
        mayRecall
            && window.grantedBytes() > 0
            && window.advertised() - position > ReceiveWindow.BASE_CREDIT;
    if (idleSweeps == 0 || position - idleSincePosition >= PROGRESS_BYTES) {
      idleSincePosition = position;
      idleSweeps = 0;
    }
    idleSweeps = isDataDue() || hasIdleCredit ? idleSweeps + 1 : 0;
    if (idleSweeps > 1 && !isDataDue()) {
      recallDue = true;
      window.onRecall();
    }
    return Math.max(0, idleSweeps - 1);
  }

  /** Returns the memory that the open message has, front and data. */
  long partialMemory() {
    return assembly != null ? (long) assembly().heldFrontBytes() + assembly().heldDataBytes() : 0;
  }

  int partialFrontMemory() {
    return assembly != null ? assembly().heldFrontBytes() : 0;
  }

  void describeWaits(Consumer<String> waits) {
    if (isDataDue()) {
      waits.accept(
          "a large one has " + assembly().filled() + " of its " + assembly().length() + " bytes");
    }
    window.describeWaits(waits);
  }

  /** Returns whether the peer has something to learn. */
  boolean owesAck() {
    return ackAskedFor || recallDue || window.position() != ackedPosition || window.hasOpened();
  }

  /** Returns whether the peer is, or soon will be, held up until it learns. */
  boolean mustAckNow() {
    return ackAskedFor
        || recallDue
        || window.position() - ackedPosition >= ACK_EVERY_BYTES
        || window.mustAdvertise();
  }

  void addAck(GatherList gather) {
    long limit = advertise();
    gather.addAck(id, ackedPosition, partialBytes(), limit);
    if (recallDue) {
      recallDue = false;
      gather.addRecall(id);
    }
  }

  /** Writes where a new link must go on from, which may be inside a message's data. */
  void writeResumePosition(ByteBuffer out) {
    out.putLong(window.position() + partialBytes()).putLong(advertise());
  }

  void abandon() {
    if (assembly != null) {
      endAssembly(window.reservedBytes());
    }
    window.close();
  }

  private boolean isDataDue() {
    return assembly != null && assemblyEnd() <= window.advertised();
  }

  private long lowestLimit() {
    return assembly != null && assembly().heldDataBytes() > 0
        ? assemblyEnd()
        : window.position() + partialBytes();
  }

  private int partialBytes() {
    return assembly != null ? assembly().headBytes() + assembly().filled() : 0;
  }

  private long advertise() {
    ackedPosition = window.position();
    ackAskedFor = false;
    return window.advertise();
  }

  private void endAssembly(int stillReservedBytes) {
    recycle(assembly());
    assembly = null;
    window.onMessageEnded(stillReservedBytes);
  }

  private void checkWindow(long end) throws ProtocolException {
    if (end > window.advertised()) {
      throw new ProtocolException(
          "it overruns the window of stream %d by %d bytes"
              .formatted(id, end - window.advertised()));
    }
  }

  private long assemblyEnd() {
    return window.position() + assembly().streamBytes();
  }

  Reassembly assembly() {
    return requireNonNull(assembly);
  }
}
