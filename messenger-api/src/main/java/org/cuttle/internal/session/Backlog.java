package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.BooleanSupplier;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.Destination;
import org.cuttle.internal.frame.Gap;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * The frames of one circuit that have arrived before the data of an earlier fragment. That happens
 * when the data comes by a one-sided transfer, in which a device fills a {@link Gap} in the
 * message's buffer while the link goes on delivering frames. The later frames wait here, in order,
 * and go to the {@link ReceiveCircuit} as the gaps before them are filled. A large message that
 * waits here gets its buffer at once, so that its own transfers can start. Only the session's
 * worker may use it.
 *
 * <p>The circuit knows nothing of the frames that wait here, and so has not acknowledged them. When
 * the link is lost the backlog is therefore simply emptied, and the sender resumes from the first
 * gap. All the frames here lie within the circuit's credit, which bounds the backlog's size.
 */
final class Backlog {
  private static final int MIN_BLOCK_BYTES = 512;
  private static final int MAX_BLOCK_BYTES = 64 * 1024;

  /** About what an item costs on the heap. */
  private static final int ITEM_BYTES = 128;

  /**
   * Even with rounding and headers, an honest peer's frames take less memory here than this many
   * times the credit that they use. A peer whose frames are so small that they take more is cut
   * off.
   */
  private static final int MAX_EXPANSION = 4;

  private enum Kind {
    /** Whole frames, packed into a block. */
    FRAMES,
    /** The first frame of a large message. */
    ANNOUNCEMENT,
    FRAGMENT
  }

  private final ReceiveCircuit circuit;
  private final Workspace workspace;
  private final Runnable onDelivered;
  private final BooleanSupplier deliveryStopped;
  private final Header header = new Header();
  private final ArrayDeque<Item> items = new ArrayDeque<>();
  private final ArrayDeque<Item> spare = new ArrayDeque<>();

  /** The circuit's position after the last message that is whole, or wholly reserved. */
  private long end;

  /**
   * The message that follows {@link #end}, if it has begun. {@link #claimed} is how many bytes of
   * its data the fragments so far cover.
   */
  private @Nullable Reassembly open;

  private int claimed;
  private long memoryBytes;

  // The last DEMAND that arrived behind the waiting frames. It supersedes any earlier one.
  private boolean demandDue;
  private long wantedLimit;
  private long returnedInAll;
  private long mostBytes;

  Backlog(
      ReceiveCircuit circuit,
      Workspace workspace,
      Runnable onDelivered,
      BooleanSupplier deliveryStopped) {
    this.circuit = circuit;
    this.workspace = workspace;
    this.onDelivered = onDelivered;
    this.deliveryStopped = deliveryStopped;
  }

  boolean isEmpty() {
    return items.isEmpty();
  }

  /** Returns the circuit's position after the last message that has begun here. */
  long end() {
    return open == null ? end : end + open.circuitBytes();
  }

  /** Sets aside the last {@code length} bytes of the fragment that is arriving. */
  Gap reserve(Header fragment, int length) {
    if (isEmpty()) {
      end = circuit.window.position();
      open = circuit.assembly();
      claimed = open.filled();
      addFragment(fragment, length);
    }
    return items.getLast();
  }

  /**
   * Makes the checks of {@link ReceiveCircuit#admit}, as if the circuit already had all the frames
   * that wait here.
   */
  void admit(Header frame) throws ProtocolException {
    circuit.check(frame, end, open, claimed);
    long ahead = end() - circuit.window.position();
    long credit = Math.min(ahead, circuit.window.advertised() - circuit.window.position());
    if (memoryBytes > MAX_EXPANSION * credit + 2 * MAX_BLOCK_BYTES) {
      throw new ProtocolException("it sends frames that carry next to nothing");
    }
    if (frame.kind == Header.FRAGMENT) {
      addFragment(frame, frame.dataLength);
    }
  }

  void onFrame(Header frame, ByteBuffer bytes, int frontAt) {
    if (frame.has(Header.FRAGMENTED)) {
      Item item = add(Kind.ANNOUNCEMENT, frame.frontLength);
      item.ackNow = frame.has(Header.ACK_NOW);
      item.message = circuit.takeAssembly();
      item.message.begin(frame, bytes, frontAt);
      open = item.message;
      claimed = 0;
    } else {
      pack(frame, bytes, frontAt, frame.frontLength + frame.dataLength);
      end += frame.kind == Header.BUNDLE ? frame.dataLength : frame.frameBytes();
    }
  }

  /** Takes the body of a bundle, which is packed behind a whole header like any other frame. */
  void onBundle(int id, ByteBuffer bytes, int at, int end) throws ProtocolException {
    Header frame = workspace.header.reset(Header.BUNDLE, id, 0);
    frame.dataLength = end - at;
    admit(frame);
    onFrame(frame, bytes, at);
  }

  void onDemand(long wantedLimit, long returnedInAll, long mostBytes) {
    this.demandDue = true;
    this.wantedLimit = wantedLimit;
    this.returnedInAll = returnedInAll;
    this.mostBytes = mostBytes;
  }

  /**
   * Returns the fragment whose bytes are arriving over the link itself, and not by a one-sided
   * transfer.
   */
  Gap arriving() {
    return items.getLast();
  }

  /** Drops all that waits here, because the link is gone. */
  void clear() {
    while (!isEmpty()) {
      recycle(items.remove());
    }
    open = null;
    demandDue = false;
    assert memoryBytes == 0;
  }

  private void addFragment(Header fragment, int length) {
    Reassembly message = requireNonNull(open);
    // A message's buffer takes whole pages. The excess is counted only for a message that is
    // smaller than a page, since it matters only there.
    Item item =
        add(Kind.FRAGMENT, claimed == 0 ? Math.max(0, Allocator.PAGE_BYTES - message.length()) : 0);
    item.message = message;
    item.start = claimed;
    item.filled = claimed;
    claimed += length;
    item.end = claimed;
    item.ackNow = fragment.has(Header.ACK_NOW);
    item.checksum = fragment.dataChecksum;
    if (claimed == message.length()) {
      end += message.circuitBytes();
      open = null;
    }
  }

  /**
   * Copies a frame into the last block of frames. Consecutive bundles are joined under one header,
   * because a bundle's header uses no credit, so credit would not bound the memory of many headers.
   */
  private void pack(Header frame, ByteBuffer bytes, int frontAt, int bodyBytes) {
    Item tail = items.getLast();
    int capacity = tail.frames == null ? 0 : tail.frames.capacity();
    if (tail.frames == null || tail.end + Header.BYTES + bodyBytes > capacity) {
      Block block =
          workspace.pool.take(
              Math.max(
                  Header.BYTES + bodyBytes,
                  Math.clamp(2L * capacity, MIN_BLOCK_BYTES, MAX_BLOCK_BYTES)));
      tail = add(Kind.FRAMES, block.capacity());
      tail.frames = block;
      tail.start = 0;
      tail.end = 0;
      tail.lastBundleAt = -1;
    }
    ByteBuffer view = workspace.view(requireNonNull(tail.frames));
    if (frame.kind == Header.BUNDLE && tail.lastBundleAt >= tail.start) {
      header.read(view, tail.lastBundleAt);
      header.dataLength += bodyBytes;
      header.write(view, tail.lastBundleAt, workspace.checksum);
    } else {
      tail.lastBundleAt = frame.kind == Header.BUNDLE ? tail.end : -1;
      frame.write(view, tail.end, workspace.checksum);
      tail.end += Header.BYTES;
    }
    view.put(tail.end, bytes, frontAt, bodyBytes);
    tail.end += bodyBytes;
  }

  /**
   * Gives the circuit all the items up to the first unfilled gap. Any delivery may end the link,
   * which empties the backlog, so the head is looked up afresh each time.
   */
  private void drain() throws IOException {
    for (Item head; (head = items.peek()) != null && !deliveryStopped.getAsBoolean(); ) {
      if (head.kind == Kind.ANNOUNCEMENT) {
        Reassembly message = requireNonNull(head.message);
        head.message = null;
        recycle(items.remove());
        circuit.onAnnounced(message, head.ackNow);
      } else if (head.start == head.end) {
        recycle(items.remove());
      } else if (head.kind == Kind.FRAMES) {
        deliverFrame(head);
      } else if (head.filled > head.start) {
        int landed = head.filled - head.start;
        head.start = head.filled;
        circuit.acknowledgeAt(head.ackNow ? head.end : -1);
        circuit.onLanded(landed, head.checksum);
      } else {
        break;
      }
    }
    if (isEmpty() && demandDue) {
      demandDue = false;
      circuit.onDemand(wantedLimit, returnedInAll, mostBytes);
    }
    onDelivered.run();
  }

  private void deliverFrame(Item item) throws ProtocolException {
    Block block = requireNonNull(item.frames).retain();
    try {
      ByteBuffer view = workspace.view(block);
      header.read(view, item.start);
      int frontAt = item.start + Header.BYTES;
      item.start += header.frameBytes();
      if (header.kind == Header.BUNDLE) {
        for (int at = frontAt, last = item.start; at < last && !deliveryStopped.getAsBoolean(); ) {
          at += circuit.onBundled(view, at, last);
        }
      } else {
        circuit.onFrame(header, view, frontAt);
      }
    } finally {
      block.release();
    }
  }

  private Item add(Kind kind, int bytes) {
    Item item = spare.isEmpty() ? new Item() : spare.removeLast();
    item.kind = kind;
    item.memoryBytes = ITEM_BYTES + bytes;
    items.add(item);
    memoryBytes += item.memoryBytes;
    return item;
  }

  private void recycle(Item item) {
    memoryBytes -= item.memoryBytes;
    if (item.frames != null) {
      item.frames.release();
    }
    if (item.kind == Kind.ANNOUNCEMENT && item.message != null) {
      circuit.recycle(item.message);
    }
    item.frames = null;
    item.message = null;
    if (spare.size() < 4 * SendCircuit.MAX_LOANS) {
      spare.add(item);
    }
  }

  /**
   * One thing that waits in the backlog. Its offsets are into its block of frames or, for a
   * fragment, into its message's data.
   */
  private final class Item implements Gap {
    Kind kind = Kind.FRAMES;
    int memoryBytes;
    @Nullable Block frames;

    /** An announcement owns its message until the circuit takes that over. */
    @Nullable Reassembly message;

    /** The offset up to which the circuit has been given the item's bytes. */
    int start;

    int filled;
    int end;
    int lastBundleAt;
    boolean ackNow;
    int checksum;

    @Override
    public Block block() {
      return requireNonNull(message).block();
    }

    @Override
    public @Nullable Destination destination() {
      return requireNonNull(message).destination();
    }

    @Override
    public int offset() {
      return filled;
    }

    @Override
    public void onLanded(int length) throws IOException {
      assert kind == Kind.FRAGMENT && filled + length <= end;
      filled += length;
      drain();
    }
  }
}
