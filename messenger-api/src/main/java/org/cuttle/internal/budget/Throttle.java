package org.cuttle.internal.budget;

import java.util.List;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * Limits the bytes and the number of the received messages that the application has at one time.
 * Several workers use the same throttle, and those that must wait for room are served in order. Any
 * thread may call it.
 *
 * <p>Each message has a <i>level</i>, such as the depth of a request. The application may keep the
 * messages of one level until a message of another level has come, so a throttle that was full of
 * the first kind could deadlock. To prevent that, a level that has nothing in the throttle always
 * gets one message through, of any size.
 */
public final class Throttle {
  /** One party's place in the queue, reused from wait to wait. One thread at a time uses it. */
  public static final class Claim extends Claimant {
    private final int level;
    private final Runnable wake;
    private long bytes;
    private boolean waiting;
    private volatile boolean granted;

    /** Makes a claim whose {@code wake} is called, on any thread, when its turn has come. */
    public Claim(int level, Runnable wake) {
      this.level = level;
      this.wake = wake;
    }

    public boolean isWaiting() {
      return waiting;
    }
  }

  public static final int LEVELS = 32;

  private static final long MAX_BYTES = (1L << 39) - 1;
  private static final int MAX_MESSAGES = (1 << 23) - 1;
  private static final long ONE_MESSAGE = 1L << 40;

  private volatile long maxBytes;
  private volatile int maxMessages;

  /**
   * What is in use, packed so that both counts change atomically: the number of messages in the
   * high bits, and the bytes in the low 40 bits.
   */
  private final AtomicLong used = new AtomicLong();

  private final AtomicIntegerArray messagesByLevel = new AtomicIntegerArray(LEVELS);
  private final List<WaitQueue<Claim>> queues =
      Stream.generate(WaitQueue<Claim>::new).limit(LEVELS).toList();
  private volatile boolean contended;
  private long tickets;

  public Throttle(long maxBytes, int maxMessages) {
    setLimits(maxBytes, maxMessages);
  }

  /** Changes the limits. What has passed stays, even if it is more than they now allow. */
  synchronized void setLimits(long bytes, int messages) {
    maxBytes = Math.min(bytes, MAX_BYTES);
    maxMessages = Math.min(messages, MAX_MESSAGES);
    serve();
  }

  /** Takes room for one message, or queues the claim. Once woken, call it again in the same way. */
  public boolean acquire(long bytes, Claim claim) {
    if (!claim.waiting) {
      if (!contended && take(bytes, claim.level)) {
        return true;
      }
      claim.bytes = bytes;
      claim.waiting = true;
      claim.granted = false;
      enqueue(claim);
    }
    claim.waiting = !claim.granted;
    return !claim.waiting;
  }

  /** Gives back the room of one message. */
  public void release(long bytes, int level) {
    used.addAndGet(-(ONE_MESSAGE + bytes));
    messagesByLevel.decrementAndGet(level);
    if (contended) {
      serve();
    }
  }

  /** Leaves the queue, and gives back whatever was granted meanwhile. */
  public synchronized void cancel(Claim claim) {
    if (claim.waiting) {
      claim.waiting = false;
      if (!queues.get(claim.level).remove(claim)) {
        release(claim.bytes, claim.level);
      }
      serve();
    }
  }

  private synchronized void enqueue(Claim claim) {
    claim.order = tickets++;
    queues.get(claim.level).add(claim);
    contended = true;
    serve();
  }

  private synchronized void serve() {
    Claim oldest;
    do {
      oldest = null;
      for (int level = 0; level < LEVELS; level++) {
        Claim first = queues.get(level).first();
        if (first != null && messagesByLevel.get(level) == 0 && tryToGrant(first)) {
          first = queues.get(level).first();
        }
        oldest = first != null && (oldest == null || first.order < oldest.order) ? first : oldest;
      }
    } while (oldest != null && tryToGrant(oldest));
    contended = oldest != null;
  }

  private boolean tryToGrant(Claim claim) {
    boolean taken = take(claim.bytes, claim.level);
    if (taken) {
      queues.get(claim.level).remove(claim);
      claim.granted = true;
      claim.wake.run();
    }
    return taken;
  }

  private boolean take(long bytes, int level) {

    for (long seen = used.get();
        (seen & (ONE_MESSAGE - 1)) + bytes <= maxBytes && seen / ONE_MESSAGE < maxMessages;
        seen = used.get()) {
      // The level is counted first, so that it never looks empty while it has room here.
      messagesByLevel.incrementAndGet(level);
      if (!used.compareAndSet(seen, seen + ONE_MESSAGE + bytes)) {
        messagesByLevel.decrementAndGet(level);
      } else {
        return true;
      }
    }
    boolean isAlone = messagesByLevel.compareAndSet(level, 0, 1);
    if (isAlone) {
      used.addAndGet(ONE_MESSAGE + bytes);
    }
    return isAlone;
  }
}
