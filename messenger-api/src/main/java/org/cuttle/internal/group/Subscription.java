package org.cuttle.internal.group;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.cuttle.Address;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.LeakDetector;
import org.jspecify.annotations.Nullable;

/**
 * One subscriber to a group's {@link Membership}: its callback, and the count of the bytes that it
 * has retained. Any thread may call the public methods.
 */
public final class Subscription {
  /**
   * How much one subscriber may retain. Beyond that it alone misses datagrams, which are counted.
   */
  public static final int MAX_RETAINED_BYTES = 4 << 20;

  private final Address address;
  private final long membershipId;
  private final DatagramSender sender;
  private final Worker worker;
  private final MessengerContext messenger;
  private final AtomicInteger retainedBytes = new AtomicInteger();
  private final AtomicBoolean open = new AtomicBoolean(true);
  private final Consumer<Subscription> leave;

  /** Null until the subscriber's objects are made. */
  private volatile @Nullable Runnable callback;

  private @Nullable DatagramContents current;

  Subscription(
      MessengerContext messenger,
      Worker worker,
      Address address,
      long membershipId,
      DatagramSender sender,
      Consumer<Subscription> leave) {
    this.messenger = messenger;
    this.worker = worker;
    this.address = address;
    this.membershipId = membershipId;
    this.sender = sender;
    this.leave = leave;
  }

  public Address address() {
    return address;
  }

  public DatagramSender sender() {
    return sender;
  }

  public @Nullable LeakDetector leaks() {
    return messenger.leaks();
  }

  public boolean knows(GroupMember member) {
    return member.wasHeardBy(membershipId);
  }

  public boolean isOpen() {
    return open.get() && !sender.hasEnded();
  }

  public void close() {
    if (open.getAndSet(false)) {
      leave.accept(this);
    }
  }

  /** Returns the datagram whose callback the caller is in, or throws. */
  public DatagramContents current() {
    DatagramContents contents = current;
    if (contents == null || !worker.isCurrent()) {
      throw new IllegalStateException(
          "A datagram is valid only during its callback. Call retain() to keep it.");
    }
    return contents;
  }

  /** Returns contents that last until they are given to {@link #release}. */
  public DatagramContents retain(DatagramContents contents) {
    DatagramContents kept = contents.keep(messenger.allocator());
    retainedBytes.addAndGet(kept.block().capacity());
    return kept;
  }

  public void release(DatagramContents kept) {
    retainedBytes.addAndGet(-kept.block().capacity());
    kept.block().release();
  }

  void deliverTo(Runnable callback) {
    this.callback = callback;
  }

  /**
   * Runs the callback for a datagram. Returns false if the subscriber retains too much to be given
   * it.
   */
  boolean show(DatagramContents contents) {
    if (retainedBytes.get() >= MAX_RETAINED_BYTES) {
      return false;
    }
    Runnable call = callback;
    if (call != null && isOpen()) {
      current = contents;
      try {
        call.run();
      } catch (Throwable e) {
        messenger
            .warnings()
            .warn(Warning.CALLBACK_THREW, "A subscriber to the group " + address + " threw", e);
      }
      Callbacks.clearInterrupt();
      current = null;
    }
    return true;
  }
}
