package org.cuttle;

import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;

/** What goes wrong inside one simulated process: allocations, callbacks and its executor. */
final class ProcessFaults {
  /** Tells an injected failure from a real one. It has no stack trace, which would only be slow. */
  static final class Injected extends OutOfMemoryError {
    @Override
    public synchronized Throwable fillInStackTrace() {
      return this;
    }
  }

  private final SplittableRandom random;
  private int allocationOneIn;
  private int callbackOneIn;

  ProcessFaults(SplittableRandom random) {
    this.random = random;
  }

  void change() {
    allocationOneIn = random.nextInt(3) == 0 ? 4 << random.nextInt(7) : 0;
    callbackOneIn = random.nextBoolean() ? 2 << random.nextInt(5) : 0;
  }

  void heal() {
    allocationOneIn = 0;
    callbackOneIn = 0;
  }

  /** Returns whether a callback is to throw. */
  boolean strikesCallback() {
    return callbackOneIn > 0 && random.nextInt(callbackOneIn) == 0;
  }

  void mayFailCallback() {
    if (strikesCallback()) {
      throw new Injected();
    }
  }

  /**
   * It may fail before it has taken the task, or after, as a pool that cannot start a thread does.
   */
  Executor wrap(Executor executor) {
    return task -> {
      mayFailCallback();
      executor.execute(task);
      mayFailCallback();
    };
  }

  Allocator wrap(Allocator allocator) {
    return new Allocator() {
      @Override
      public int bulkBytes() {
        return allocator.bulkBytes();
      }

      @Override
      public Block take(int bytes) {
        mayFailAllocation();
        return allocator.take(bytes);
      }

      @Override
      public Block takeBulk(int bytes) {
        mayFailAllocation();
        return allocator.takeBulk(bytes);
      }
    };
  }

  private void mayFailAllocation() {
    if (allocationOneIn > 0 && random.nextInt(allocationOneIn) == 0) {
      throw new Injected();
    }
  }
}
