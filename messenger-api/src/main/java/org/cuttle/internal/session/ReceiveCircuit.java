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
 * The receiving half of one circuit: it checks frames against the {@link ReceiveWindow}, puts
 * messages together, and decides when to acknowledge them. Only its worker may use it.
 */
public final class ReceiveCircuit {
  /**
   * An ACK is sent at once when this many bytes are unacknowledged. That is no more than half the
   * smallest queue limit, so that no sender waits for a delayed ACK.
   */
  static final int ACK_EVERY_BYTES = 64 * 1024;

  /**
   * A peer that sends less than this counts as stalled, so that a trickle cannot keep memory for
   * ever.
   */
  static final int PROGRESS_BYTES = 64 * 1024;

  public final ReceiveWindow window;

  private final int id;
  private final int lowestKindAndCircuit;
  private final int kinds;
  private final Workspace workspace;
  private final ReceiveListener listener;
  private long ackedPosition;
  private int ackedPartial;
  private boolean ackAskedFor;

  /** The message whose fragments are arriving. */
  private @Nullable Reassembly assembly;

  private boolean ackWhenAssembled;
  private int ackAtFilled;

  /**
   * While memory is short, a periodic sweep looks for circuits that have stopped. This is where the
   * circuit stood when it last moved.
   */
  private long idleSincePosition;

  private int idleSweeps;

  ReceiveCircuit(int id, int windowBytes, Workspace workspace, ReceiveListener listener) {
    this.id = id;
    this.lowestKindAndCircuit = Circuits.lowestKind(id) | id << 8;
    this.kinds = Circuits.highestKind(id) - Circuits.lowestKind(id) + 1;
    boolean takesOffers =
        Circuits.carriesReplies(id) && id != Circuits.SIGNALS && workspace.limit.keepsRule(4);
    this.window = new ReceiveWindow(id, windowBytes, takesOffers, listener::onWindowMayOpen);
    this.workspace = workspace;
    this.listener = listener;
  }

  void admit(Header header) throws ProtocolException {
    check(header, window.position(), assembly, assembly == null ? 0 : assembly.filled());
    if (header.kind == Header.FRAGMENT) {
      acknowledgeAt(header.has(Header.ACK_NOW) ? assembly().filled() + header.dataLength : -1);
    }
  }

  /** Checks that a bundle with that many bytes of messages may come next. */
  void admitBundle(int bytes) throws ProtocolException {
    checkStart(assembly, window.position() + bytes);
  }

  /**
   * Checks that a frame may come next, on a circuit whose whole messages end at {@code position}.
   * If a fragmented message has begun there, {@code open} is that message and {@code filled} is how
   * many bytes of its data came before this frame.
   */
  void check(Header header, long position, @Nullable Reassembly open, int filled)
      throws ProtocolException {
    if (header.kind != Header.FRAGMENT) {
      int headBytes = header.kind == Header.BUNDLE ? 0 : Header.BYTES + header.frontLength;
      checkStart(open, position + headBytes + header.dataLength);
    } else if (open == null || header.dataLength > open.length() - filled) {
      throw new ProtocolException("a fragment on circuit " + id + " belongs to no message");
    }
  }

  /**
   * Arranges for an ACK when exactly {@code filled} bytes of the open message's data have landed. A
   * value of -1 asks for none.
   */
  void acknowledgeAt(int filled) {
    ackAtFilled = filled;
  }

  /**
   * Takes a message's first frame, which may be the whole message. The circuit's position moves
   * only after the listener has taken a message, so the message is not acknowledged if the listener
   * throws.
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
      message.wireBytes = header.frameBytes();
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
    window.onAnnounced(announced.circuitBytes());
  }

  /**
   * Returns a descriptor that points into a bundle, for {@link #readBundled} to move from message
   * to message. It is valid until the next frame.
   */
  public MessageDescriptor pointInto(ByteBuffer bytes) {
    return workspace.arrived.pointInto(bytes, id);
  }

  /**
   * Checks the message at {@code at} of a bundle that ends at {@code end}, points {@code message}
   * at it, and returns its length. {@link #onDelivered} must follow its delivery.
   */
  public int readBundled(MessageDescriptor message, ByteBuffer bytes, int at, int end)
      throws ProtocolException {
    long word = Bundle.checkedWord(bytes, at, end);
    // The first two bytes are the kind and the circuit, and a circuit's kinds are consecutive.
    int kindAndCircuit = (char) word & ~(Header.HAS_CONTEXT << 8);
    if (Integer.compareUnsigned(kindAndCircuit - lowestKindAndCircuit, kinds) >= 0) {
      throw new ProtocolException("a bundle on circuit " + id + " holds what that may not carry");
    }
    message.moveTo(word, bytes, at, Bundle.PREFIX_BYTES);
    return Bundle.lengthOf(word);
  }

  /** Counts a message as received, so that it will be acknowledged. */
  public void onDelivered(int wireBytes) {
    window.advance(wireBytes);
  }

  /** Gives the listener the message at {@code at} of a bundle, and returns its length. */
  int onBundled(ByteBuffer bytes, int at, int end) throws ProtocolException {
    MessageDescriptor message = pointInto(bytes);
    int length = readBundled(message, bytes, at, end);
    message.wireBytes = length;
    listener.onMessage(message, window);
    onDelivered(length);
    return length;
  }

  void onLanded(int length, int checksum) throws CorruptFrameException {
    MessageDescriptor message = assembly().onLanded(length, checksum);
    ackAskedFor |= assembly().filled() == ackAtFilled;
    if (message != null) {
      ackAskedFor |= ackWhenAssembled;
      message.wireBytes = (int) assembly().circuitBytes();

      try {
        listener.onMessage(message, window);
        window.advance((int) assembly().circuitBytes());
      } finally {
        endAssembly();
      }
    }
  }

  /**
   * Takes a DEMAND, the peer's request for more credit. The request is cut to what the largest
   * message needs, which is {@code mostBytes} beyond the circuit's position.
   */
  void onDemand(long wantedLimit, long returnedInAll, long mostBytes) throws ProtocolException {
    long floor = Math.min(window.advertised(), lowestLimit());
    window.onDemand(
        Math.clamp(wantedLimit, 0, window.position() + mostBytes), returnedInAll, floor);
    if (assembly == null && window.advertised() - floor <= Header.MAX_WHOLE_FRAME_BYTES) {
      idleSweeps = 0; // The peer has little unused credit left, so it has answered any RECALL.
    }
  }

  /**
   * Takes back all credit, except what the rest of a message that has begun needs. Call it only
   * while there is no link.
   */
  void revokeCredit() {
    idleSweeps = 0;
    window.revoke(lowestLimit());
  }

  /** Gives up the open message, which must come again from its start. No link may be delivering. */
  void dropPartial() {
    if (assembly != null) {
      endAssembly();
    }
  }

  /** Returns how many bytes have arrived, including part of a message. */
  long arrived() {
    return window.position() + partialBytes();
  }

  /**
   * Notes whether the circuit has moved since the last call, and recalls credit that is lying idle.
   * Returns for how many calls in a row the peer has had memory that it neither used nor returned.
   */
  int sweep(boolean linked) {
    long position = arrived();
    if (idleSweeps == 0 || position - idleSincePosition >= PROGRESS_BYTES) {
      idleSincePosition = position;
      idleSweeps = 0;
    }
    idleSweeps =
        linked && (assembly != null || window.hasGrantedCredit(position)) ? idleSweeps + 1 : 0;
    if (idleSweeps > 1 && assembly == null) {
      window.recall();
    }
    return Math.max(0, idleSweeps - 1);
  }

  /** Returns the memory that the open message has, front and data. */
  long partialMemory() {
    return assembly != null ? assembly().heldBytes() : 0;
  }

  void describeWaits(Consumer<String> waits) {
    if (assembly != null) {
      waits.accept(
          "a large one has " + assembly().filled() + " of its " + assembly().length() + " bytes");
    }
    window.describeWaits(waits);
  }

  /** Returns whether an ACK would tell the peer anything new. */
  boolean owesAck() {
    return ackAskedFor
        || window.isRecallDue()
        || window.position() != ackedPosition
        || partialBytes() != ackedPartial
        || window.hasOpened();
  }

  /** Returns whether the peer is, or soon will be, held up until it gets an ACK. */
  boolean mustAckNow() {
    return ackAskedFor
        || window.isRecallDue()
        || window.position() - ackedPosition >= ACK_EVERY_BYTES
        || window.mustAdvertise();
  }

  void addAck(GatherList gather) {
    long limit = advertise();
    gather.addAck(id, ackedPosition, partialBytes(), limit);
    if (window.isRecallDue()) {
      window.onRecallSent();
      gather.addRecall(id);
    }
  }

  /** Writes where a new link must go on from, which may be inside a message's data. */
  void writeResumePosition(ByteBuffer out) {
    out.putLong(window.position()).putInt(partialBytes()).putLong(advertise());
  }

  void abandon() {
    dropPartial();
    window.close();
  }

  private long lowestLimit() {
    return assembly != null ? assemblyEnd() : window.position();
  }

  private int partialBytes() {
    return assembly != null ? assembly().headBytes() + assembly().filled() : 0;
  }

  private long advertise() {
    ackedPosition = window.position();
    ackedPartial = partialBytes();
    ackAskedFor = false;
    return window.advertise();
  }

  private void endAssembly() {
    recycle(assembly());
    assembly = null;
    window.onAssembled();
  }

  /** Checks that a message or a bundle which ends at {@code end} may start. */
  private void checkStart(@Nullable Reassembly open, long end) throws ProtocolException {
    if (open != null) {
      throw new ProtocolException("a message on circuit " + id + " starts inside another");
    }
    if (end > window.advertised()) {
      throw new ProtocolException(
          "it overruns the window of circuit %d by %d bytes"
              .formatted(id, end - window.advertised()));
    }
  }

  private long assemblyEnd() {
    return window.position() + assembly().circuitBytes();
  }

  Reassembly assembly() {
    return requireNonNull(assembly);
  }
}
