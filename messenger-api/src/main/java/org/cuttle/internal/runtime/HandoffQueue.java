package org.cuttle.internal.runtime;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import java.util.function.BooleanSupplier;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Signal;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Carries the messages of one send queue from other threads to the worker. Any thread may add a
 * message, and the messages of each thread stay in order. The queue refuses nothing, so the caller
 * must bound what it adds.
 *
 * <p>A sender claims a place in the current {@link HandoffPage} with one compare-and-set, encodes
 * its message there, and raises a signal for the worker. A small message is later written to the
 * link from that same place, with no further copy. Pages are taken as they are needed, so an idle
 * queue has none.
 */
public final class HandoffQueue {
  /** Takes the messages, on the worker. */
  public interface Taker {
    /**
     * Takes one message. The descriptor is valid for this call. {@code copiedBytes} is how much of
     * the message's data its sender has copied.
     */
    void takeOver(MessageDescriptor message, int epoch, int copiedBytes);
  }

  /** Each page is twice as large as the one before, within these sizes. */
  private static final int MIN_PAGE_BYTES = 512;

  private static final int MAX_PAGE_BYTES = 8 * 1024;

  /** After this many messages, the worker's other work gets its turn. */
  private static final int BUDGET = 1024;

  // The parts of the tail word, from its lowest bit: the bytes of the current page that messages
  // have claimed, the notes that they have claimed, two flags, and the page's serial number.
  private static final int ONE_NOTE = 1 << 17;
  private static final int HAS_PAGE = 1 << 29;

  /**
   * Flag: one sender is linking a new page in, and other senders must wait. That takes it only
   * three stores.
   */
  private static final int TURNING = 1 << 30;

  private static final AtomicLongFieldUpdater<HandoffQueue> TAIL =
      AtomicLongFieldUpdater.newUpdater(HandoffQueue.class, "tail");

  private final Worker worker;
  private final Allocator pool;
  private final @Nullable QueueAccount account;
  private final Signal signal;
  private volatile long tail;

  /** The page that {@link #tail} describes. It changes only while that says TURNING. */
  private @Nullable HandoffPage current;

  /**
   * A new page that has no predecessor to link it, because the queue had no page. The worker clears
   * this when it starts to read that page.
   */
  private volatile @Nullable HandoffPage first;

  private final Reader reader;

  /**
   * Makes an empty queue, whose messages {@code worker} gives to {@code taker}.
   *
   * @param account what its pages count against, if anything
   * @param expectsMore says whether the current page is worth keeping, when all of it has been read
   */
  public HandoffQueue(
      Worker worker,
      Allocator pool,
      @Nullable QueueAccount account,
      Taker taker,
      BooleanSupplier expectsMore) {
    this.worker = worker;
    this.pool = pool;
    this.account = account;
    this.reader = new Reader(taker, expectsMore);
    this.signal = worker.newSignal(reader::drain);
  }

  /**
   * Copies or shares a message. If that throws, the message is not added.
   *
   * @param heldBytes what the caller has counted against {@code payer} for the message. It is taken
   *     off again when the worker has the message, or if this throws
   */
  public void add(
      MessageDescriptor message, int epoch, @Nullable QueueAccount payer, int heldBytes) {
    boolean withData = HandoffPage.holdsDataOf(message);
    boolean withNote = !withData || !message.isBundled() || heldBytes > 0;
    int dataLength = message.data.length();
    int bytes = message.bundledBytes() - (withData ? 0 : dataLength);
    QueueAccount counted = heldBytes > 0 ? payer : null;
    int held = heldBytes;
    Block data = null;
    try {
      // Large data is copied before the claim, since the worker cannot pass a claimed place.
      data = withData ? null : message.data.shareOrCopy(pool);
      if (counted != null && data != null && Account.fills(data, dataLength)) {
        held = counted.convert(heldBytes, data, dataLength);
      }
      long place;
      HandoffPage page;
      do {
        place = tail;
        page = current;
      } while (!tryClaim(place, page, bytes, withNote, epoch));
      if (withNote) {
        requireNonNull(page).writeNote(notesOf(place), message, data, counted, held);
        data = null;
        counted = null;
      }
      requireNonNull(page).write(bytesOf(place), message, withData, withNote);
    } finally {
      signal.raise();
      HandoffPage.letGo(data, dataLength, counted, held);
    }
  }

  /**
   * Gives the current page back, if it is all read and no more is expected. For the worker alone.
   */
  public void trim() {
    reader.trim();
  }

  /**
   * Tries to claim a place for a message, given the tail and the page that the caller has seen.
   * Returns false if the caller must look at the tail again.
   */
  private boolean tryClaim(
      long seen, @Nullable HandoffPage page, int bytes, boolean withNote, int epoch) {
    if ((seen & TURNING) != 0) {
      yieldToSender();
      return false;
    }
    // If the page has changed since the tail was read, the compare-and-set fails.
    long claimed = seen + bytes + (withNote ? ONE_NOTE : 0);
    if ((seen & HAS_PAGE) != 0
        && page != null
        && page.epoch == epoch
        && usedBytes(claimed) <= page.block.capacity()) {
      return TAIL.compareAndSet(this, seen, claimed);
    }
    turnPage(seen, (seen & HAS_PAGE) == 0 ? null : page, bytes + HandoffPage.NOTE_BYTES, epoch);
    return false;
  }

  /** Puts a new page behind {@code full}, unless the tail has changed meanwhile. */
  private void turnPage(long seen, @Nullable HandoffPage full, int leastBytes, int epoch) {
    int usualBytes = full == null ? MIN_PAGE_BYTES : 2 * full.block.capacity();
    HandoffPage page = takePage(Math.max(leastBytes, Math.min(usualBytes, MAX_PAGE_BYTES)));
    page.epoch = epoch;
    page.serial = serialOf(seen) + 1;
    if (!TAIL.compareAndSet(this, seen, seen | TURNING)) {
      free(page);
      return;
    }
    if (full == null) {
      first = page;
    } else {
      full.end = bytesOf(seen);
      full.next = page;
    }
    current = page;
    tail = (long) page.serial << Integer.SIZE | HAS_PAGE;
  }

  private HandoffPage takePage(int bytes) {
    Block block = pool.take(bytes);
    HandoffPage page;
    try {
      page = HandoffPage.over(block);
    } catch (OutOfMemoryError e) {
      block.release();
      throw e;
    }
    if (account != null) {
      account.holdFrames(block);
    }
    return page;
  }

  private void free(HandoffPage page) {
    if (account != null) {
      account.releaseFrames(page.block);
    }
    page.block.release();
  }

  private static int bytesOf(long word) {
    return (int) word & (ONE_NOTE - 1);
  }

  private static int notesOf(long word) {
    return ((int) word & (HAS_PAGE - 1)) / ONE_NOTE;
  }

  private static int usedBytes(long word) {
    return bytesOf(word) + notesOf(word) * HandoffPage.NOTE_BYTES;
  }

  private static int serialOf(long word) {
    return (int) (word >>> Integer.SIZE);
  }

  /**
   * Yields the processor, because a sender may have lost its own in the middle of a step that this
   * thread waits for.
   */
  @SuppressWarnings("ThreadPriorityCheck") // It only helps speed.
  private static void yieldToSender() {
    Thread.yield();
  }

  /**
   * The worker's end of the queue. It is an object of its own, so that its fields do not lie in the
   * same cache line as the tail, which the senders write.
   */
  private final class Reader {
    private final MessageDescriptor message = new MessageDescriptor();
    private final Taker taker;
    private final BooleanSupplier expectsMore;
    private @Nullable HandoffPage page;
    private int at;
    private int note;

    /** Whether the taker may be looking at the page. */
    private boolean draining;

    Reader(Taker taker, BooleanSupplier expectsMore) {
      this.taker = taker;
      this.expectsMore = expectsMore;
    }

    void drain() {
      int budget = worker.isCatchingUp() ? Integer.MAX_VALUE : BUDGET;
      long claimed = tail; // What is claimed from now on waits for the next pass.
      int steps = 0;
      draining = true;
      try {
        while (steps < budget && !hasRead(claimed) && step()) {
          steps++;
        }
      } finally {
        draining = false;
        // A sender raises the signal with no fence after its message's last byte. So this looks at
        // the tail, and comes back for as long as anything is claimed and unread.
        if (hasRead(tail)) {
          trim();
        } else {
          signal.raise();
          if (steps == 0) {
            yieldToSender();
          }
        }
      }
    }

    void trim() {
      HandoffPage last = page;
      if (last != null && !draining && !expectsMore.getAsBoolean()) {
        long seen = tail;
        if ((seen & TURNING) == 0
            && hasRead(seen)
            && TAIL.compareAndSet(HandoffQueue.this, seen, seen & ~HAS_PAGE)) {
          page = null;
          free(last);
        }
      }
    }

    /** Takes one message, or moves to the next page. Returns false if it can do neither. */
    private boolean step() {
      HandoffPage read = page;
      if (read == null) {
        return begin(first);
      }
      // Notes fill the page from its end. If the next offset has reached the notes of the messages
      // that were read, no message lies there, and those bytes must not be taken for one.
      boolean mayHaveMore = at + note * HandoffPage.NOTE_BYTES < read.block.capacity();
      long word = mayHaveMore ? read.wordAt(at) : 0;
      HandoffPage next = word == 0 ? read.next : null;
      if (next != null && at == read.end) {
        free(read);
        return begin(next);
      }
      if (word == 0) {
        return false;
      }
      int start = at;
      at += Bundle.lengthOf(word);
      if (HandoffPage.hasNote(word)) {
        read.passOn(word, start, note++, message, taker);
      } else {
        read.passOn(word, start, message, taker);
      }
      return true;
    }

    private boolean begin(@Nullable HandoffPage next) {
      if (next == null) {
        return false;
      }
      if (page == null) {
        first = null;
      }
      page = next;
      at = 0;
      note = 0;
      return true;
    }

    /**
     * Returns whether the reader has read exactly the places that were claimed when the tail had
     * the value {@code seen}.
     */
    private boolean hasRead(long seen) {
      HandoffPage read = page;
      return read == null
          ? (seen & HAS_PAGE) == 0
          : serialOf(seen) == read.serial && bytesOf(seen) == at;
    }
  }
}
