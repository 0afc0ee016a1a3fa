package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.util.zip.CRC32C;
import org.agrona.collections.MutableInteger;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.cuttle.transport.Loan;
import org.jspecify.annotations.Nullable;

/**
 * One element of a {@link SendQueue}. It holds either a <i>run</i> of small messages, which are
 * encoded end to end and leave in bundles, or one message with a frame of its own. The entry is
 * also the {@link Loan} through which a transport says that it is still reading the message's data.
 * Entries are reused, and only the session's worker may use them.
 */
final class Entry implements Loan {
  @Nullable Entry next;

  /**
   * The account that the entry's frames count against. Its data counts against {@link
   * #dataAccount}.
   */
  @Nullable QueueAccount account;

  @Nullable QueueAccount dataAccount;

  @Nullable Block frames;
  int start;
  int end;

  boolean run;
  boolean runHasData;

  @Nullable Object tracker;
  long deadlineNanos;

  /**
   * Whether it is a request with a frame of its own. If so, {@link #requestId} and {@link
   * #replyDeadlineNanos} are set.
   */
  boolean isRequest;

  long requestId;
  long replyDeadlineNanos;

  /** The message's data length, wherever the data lies. 0 in a run. */
  int messageDataBytes;

  int messageFrontBytes;
  @Nullable Block data;
  int dataOffset;
  boolean fragmented;

  /**
   * Whether its data lies apart from its frame. An answer that has expired may release that data,
   * and then {@link #data} is null although this is true.
   */
  boolean hasOwnData;

  /** The data is checksummed as its fragments leave, while they are in cache. */
  final CRC32C running = new CRC32C();

  int checksummedBytes;
  int checksum;

  /** How many of its fragments a link is still reading. It is not retired until that is 0. */
  int loans;

  /** The sum of {@link #loans} over all the entries of its circuit. */
  @Nullable MutableInteger circuitLoans;

  @Override
  public void retain() {
    loans++;
    requireNonNull(circuitLoans).increment();
  }

  @Override
  public void release() {
    assert loans > 0;
    loans--;
    requireNonNull(circuitLoans).decrement();
  }

  Block frames() {
    return requireNonNull(frames);
  }

  int frameBytes() {
    return end - start;
  }

  boolean hasDataInFrames() {
    return run ? runHasData : (!hasOwnData && messageDataBytes > 0);
  }

  int circuitBytes() {
    return frameBytes() + (hasOwnData ? messageDataBytes : 0);
  }

  /** Encodes a small message at the end of its run. If that throws, the run is as it was. */
  void add(MessageDescriptor message, int bytes) {
    message.writeBundled(frames().bytes(), end);
    end += bytes;
    if (!runHasData) {
      runHasData = message.data.length() > 0;
    }
  }

  /**
   * Sets the block that holds the entry's frames, taking over the caller's reference. Releases the
   * previous block.
   */
  void setFrames(@Nullable Block block) {
    Block old = frames;
    frames = block;
    if (block != null) {
      requireNonNull(account).holdFrames(block);
    }
    if (old != null) {
      requireNonNull(account).releaseFrames(old);
      old.release();
    }
  }

  /** As {@link #setFrames}, for its data. */
  void setData(@Nullable Block block) {
    Block old = data;
    data = block;
    if (block != null) {
      requireNonNull(dataAccount).holdData(block, messageDataBytes);
    }
    if (old != null) {
      requireNonNull(dataAccount).releaseData(old, messageDataBytes);
      old.release();
    }
  }

  void clear() {
    assert loans == 0 : "a device may still be reading it";
    circuitLoans = null;
    setFrames(null);
    setData(null);
    hasOwnData = false;
    next = null;
    tracker = null;
  }
}
