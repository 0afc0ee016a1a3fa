package org.cuttle.tcp.linux;

import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.function.IntConsumer;
import org.cuttle.tcp.socket.PolledSocket;
import org.jspecify.annotations.Nullable;

/**
 * Spares a spinning worker the call to epoll between a message's arrival and its read. While the
 * worker finds nothing, it arms each socket with an {@linkplain AioContext AIO poll}. Once all are
 * armed, it need only look at their ring.
 *
 * <p>The sockets stay in epoll, and the ring is relied on only while all of them are armed. So none
 * is favoured, and a worker that is too busy to arm them loses nothing. Only that worker may use
 * it.
 */
final class AioPolls {
  /** A context takes this much of the host's {@code fs.aio-max-nr}, which is 65,536 by default. */
  static final int MAX_SOCKETS = 256;

  /**
   * The context is opened after this many spins have ended in a ready socket. Closing one takes the
   * kernel tens of milliseconds, which a short program should not pay.
   */
  static final int OPEN_AFTER_SPINS = 1000;

  /** A worker that finds nothing this often in a row is spinning, and not about to sleep. */
  private static final int SPINNING_AFTER_SELECTS = 2;

  /**
   * The kernel leaves a few completions to a thread of its own, which may have to wait for a
   * processor. So epoll is still asked after this many looks at the ring. For a worker that selects
   * in every pass, that is about 25 µs.
   */
  private static final int MAX_LOOKS = 256;

  private final MemorySegment errno;
  private final IntConsumer onArming;
  private final BitSet unarmed = new BitSet();
  private @Nullable AioContext context;
  private boolean disabled;
  private int sockets;

  /** Polls are for reading only, so epoll is asked while any socket waits to write. */
  private int writers;

  private int emptySelects;
  private int spins;
  private int looksLeft;

  /** Makes one that tells {@code onArming} of each descriptor that it arms. */
  AioPolls(MemorySegment errno, IntConsumer onArming) {
    this.errno = errno;
    this.onArming = onArming;
  }

  /** Returns whether the ring tells of every socket, so that epoll need not be asked. */
  boolean coverAll() {
    return looksLeft > 0;
  }

  /**
   * Returns the next descriptor whose poll has completed, or {@link AioContext#NONE}, which uses up
   * a look.
   */
  int takeCompleted() {
    int descriptor = context == null ? AioContext.NONE : context.takeCompleted();
    looksLeft = descriptor == AioContext.NONE ? Math.max(0, looksLeft - 1) : 0;
    return descriptor;
  }

  /** A socket that is still watched has used up its poll. */
  void onDisarmed(int descriptor) {
    unarmed.set(descriptor);
  }

  /** A socket's interest has changed. A poll that it still has can only cause an empty read. */
  void onChanged(int descriptor, int from, int to) {
    sockets += Integer.signum(to) - Integer.signum(from);
    writers += Integer.signum(to & PolledSocket.WRITE) - Integer.signum(from & PolledSocket.WRITE);
    unarmed.set(descriptor, to != 0);
    looksLeft = 0;
  }

  void onEpollReady() {
    if (context == null && mayArm() && ++spins == OPEN_AFTER_SPINS) {
      context = AioContext.tryOpen(errno, MAX_SOCKETS);
      disabled = context == null;
    }
    emptySelects = 0;
  }

  /** This arms one socket at most, so that epoll is soon asked again. */
  void onEpollEmpty() {
    emptySelects = Math.min(emptySelects + 1, SPINNING_AFTER_SELECTS);
    if (context != null && unarmed.isEmpty()) {
      assert writers == 0 : "a socket that waits to write is never armed";
      looksLeft = MAX_LOOKS;
      emptySelects = 0;
    } else if (context != null && mayArm() && context.hasRoom()) {
      int descriptor = unarmed.nextSetBit(0);
      onArming.accept(descriptor);
      if (context.trySubmitPoll(descriptor)) {
        unarmed.clear(descriptor);
      } else {
        disabled = true; // Kernels before 4.18 have no such poll.
      }
    }
  }

  void onSleep() {
    emptySelects = 0;
    looksLeft = 0;
  }

  void close() {
    if (context != null) {
      context.close();
      context = null;
    }
    disabled = true;
    looksLeft = 0;
  }

  /** A virtual thread's empty passes are not spare time, since others wait for its carrier. */
  private boolean mayArm() {
    return emptySelects == SPINNING_AFTER_SELECTS
        && !disabled
        && sockets <= MAX_SOCKETS
        && writers == 0
        && !Thread.currentThread().isVirtual();
  }
}
