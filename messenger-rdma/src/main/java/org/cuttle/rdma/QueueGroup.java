package org.cuttle.rdma;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.queue.OwnReceives;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.Receives;
import org.cuttle.rdma.queue.SendRing;
import org.cuttle.rdma.queue.SharedReceives;
import org.cuttle.rdma.queue.WorkTrace;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.region.LockedMemory;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.transfer.MemoryWindowPool;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.jspecify.annotations.Nullable;

/**
 * A slab of receive buffers, the links that receive into those buffers, and the one completion
 * queue that all those links use. A group is made on a background thread, and from then on only its
 * worker may use it.
 */
final class QueueGroup {
  private static final long REVIEW_NANOS = 100_000_000;

  final QueueContext context;
  final MemoryWindowPool memoryWindows;
  final Receives receives;

  private final Slab slab;
  private final LockedMemory locked;
  private final int pinnedBytesPerLink;
  private final WorkTrace trace = new WorkTrace();
  private final Verbs.CompletionQueue completionQueue;
  private final Completions completions = new Completions();
  private final int entries;
  private final @Nullable RdmaLink[] links;
  private final ArrayDeque<RdmaLink> awaitingFloor = new ArrayDeque<>();
  private int linkCount;

  /** Completions that were polled on the way to sleep, and not yet handled. */
  private int polledEarly;

  private long polled;
  private boolean emptied;
  private long nextReviewNanos;
  private @Nullable IOException broken;

  /** When its last link left. */
  long unusedSinceNanos;

  /** Takes over the slab unless it throws. */
  QueueGroup(RdmaDriver driver, DeviceRegistration registration, Slab slab) throws IOException {
    Verbs.Domain domain = registration.domain;
    this.slab = slab;
    this.locked = driver.transport.registrations.locked;
    this.pinnedBytesPerLink = domain.pinnedBytesPerLink();
    this.context =
        new QueueContext(
            driver.memory, registration, driver.sendView, slab.memory, driver.batch, trace);
    this.memoryWindows = new MemoryWindowPool(registration);
    this.receives =
        registration.sharesReceives
            ? new SharedReceives(domain, slab, trace)
            : new OwnReceives(domain, slab, trace);

    // A flush completes every request, signalled or not, so the queue has room for them all.
    int receiveEntries = Math.min(slab.buffers(), domain.maxCompletions() / 2);
    int fitting = (domain.maxCompletions() - receiveEntries) / SendRing.DEPTH;
    this.links =
        new RdmaLink[Math.min(Math.min(receives.maxLinks(), fitting), ImmediateData.SLOTS)];
    this.entries = receiveEntries + links.length * SendRing.DEPTH;
    try {
      this.completionQueue = domain.createCompletionQueue(entries, driver.channel);
    } catch (IOException e) {
      receives.destroy();
      throw e;
    }
    locked.setAside((long) links.length * pinnedBytesPerLink);
  }

  long bytes() {
    return (long) slab.buffers() * slab.bufferBytes;
  }

  boolean isUnused() {
    return linkCount == 0;
  }

  boolean isBroken() {
    return broken != null;
  }

  boolean hasRoom() {
    return broken == null && linkCount < Math.min(links.length, receives.maxLinks());
  }

  boolean hasAmpleRoom() {
    return hasRoom() && linkCount < receives.comfortableLinks();
  }

  /**
   * Returns a mark for {@link #hasPassed}: a count of polled completions by which every completion
   * that is in the queue now must have been polled.
   */
  long mark() {
    return polled + entries;
  }

  /**
   * Returns whether the completions before a mark have been handled. Ask only after a later poll.
   */
  boolean hasPassed(long mark) {
    return emptied || polled >= mark;
  }

  /**
   * Gives a link a slot, where it waits for its floor, the credits that are reserved for each link.
   * There must be room.
   */
  void enlist(RdmaLink link) {
    int slot = 0;
    while (links[slot] != null) {
      slot++;
    }
    CreditPool pool = receives.creditsForNewLink();
    boolean enlisted = pool.enlist();
    assert enlisted;
    links[slot] = link;
    linkCount++;
    locked.setAside(-pinnedBytesPerLink);
    awaitingFloor.add(link);
    link.onEnlisted(this, slot, pool);
  }

  Verbs.QueuePair createQueuePair(int slot, Verbs.Id id) throws IOException {
    return receives.createQueuePair(slot, id, completionQueue);
  }

  void leave(int slot, long nowNanos) {
    awaitingFloor.remove(links[slot]);
    links[slot] = null;
    linkCount--;
    locked.setAside(pinnedBytesPerLink);
    unusedSinceNanos = nowNanos;
  }

  int poll(long nowNanos) {
    int count = 0;
    try {
      count = polledEarly > 0 ? polledEarly : completionQueue.poll(completions);
      emptied = polledEarly == 0 && count < Completions.CAPACITY;
      polledEarly = 0;
      polled += count;
      for (int i = 0; i < count; i++) {
        complete(i);
      }
      receives.repost();
      if (nowNanos >= nextReviewNanos) {
        review(nowNanos);
      }
    } catch (IOException e) {
      emptied = true;
      failAll(e);
    }
    while (!awaitingFloor.isEmpty() && awaitingFloor.element().tryToConnect()) {
      awaitingFloor.remove();
      count++;
    }
    return count;
  }

  /**
   * Arms the queue and then polls once more, since arming does not report what is already there.
   */
  long prepareToSleep(long nowNanos) {
    try {
      if (polledEarly == 0 && broken == null) {
        completionQueue.arm();
        polledEarly = completionQueue.poll(completions);
      }
    } catch (IOException e) {
      broken = e;
      nextReviewNanos = nowNanos;
    }
    if (polledEarly > 0) {
      return 0;
    }
    return receives.isContended() || broken != null
        ? Math.max(0, nextReviewNanos - nowNanos)
        : Long.MAX_VALUE;
  }

  /** Fails every link. The group takes no new ones, and is destroyed after the last. */
  void failAll(IOException cause) {
    broken = cause;
    for (RdmaLink link : links) {
      if (link != null) {
        link.fail(cause);
      }
    }
  }

  void destroy() {
    memoryWindows.destroy();
    receives.destroy();
    completionQueue.destroy();
    locked.setAside((long) (linkCount - links.length) * pinnedBytesPerLink);
    slab.release();
  }

  private void complete(int i) throws IOException {
    long id = completions.id(i);
    boolean succeeded = completions.status(i) == Abi.IBV_WC_SUCCESS;
    if (SendRing.isSend(id)) {
      RdmaLink link = linkAt(SendRing.linkSlot(id), i);
      if (link != null) {
        SendRing ring = link.onSendCompleted(id);
        traceCompletion(i, ring.numberOf(id), ring.operationOf(id).label, 0);
      }
    } else {
      int length = succeeded ? completions.length(i) : 0;
      traceCompletion(i, receives.onCompleted(id, succeeded), WorkTrace.RECEIVE, length);
      if (succeeded) {
        receive(i, (int) (id - slab.base), length);
      }
    }
    if (!succeeded) {
      if (completions.status(i) == Abi.IBV_WC_MW_BIND_ERR) {
        context.registration().onBindingFailed();
      }
      failQueuePair(completions.queuePair(i), new IOException(completions.describeFailure(i)));
    }
  }

  private void receive(int i, int offset, int length) {
    int carried = completions.immediate(i);
    boolean hasImmediate = completions.hasImmediate(i);
    boolean invalidated =
        !hasImmediate && completions.hasInvalidated(i) && length >= RendezvousMessage.BYTES;
    int immediate = invalidated ? RendezvousMessage.immediate(slab.view.clear(), offset) : carried;
    RdmaLink link = invalidated || hasImmediate ? linkAt(ImmediateData.slot(immediate), i) : null;
    if (link == null) {
      failQueuePair(
          completions.queuePair(i), new ProtocolException("a send has false immediate data"));
    } else {
      link.onReceive(immediate, slab.view, offset, length, invalidated, carried);
    }
  }

  /** Returns the link in a slot, if the completion is of that link's queue pair. */
  private @Nullable RdmaLink linkAt(int slot, int i) {
    RdmaLink link = slot < links.length ? links[slot] : null;
    return link != null && link.queuePairNumber() == completions.queuePair(i) ? link : null;
  }

  private void traceCompletion(int i, long number, String operation, int bytes) {
    if (WorkTrace.isOn()) {
      trace.completed(number, operation, bytes, completions.status(i), completions.vendorError(i));
    }
  }

  private void failQueuePair(int number, IOException cause) {
    for (RdmaLink link : links) {
      if (link != null && link.queuePairNumber() == number) {
        link.fail(cause);
      }
    }
  }

  private void review(long nowNanos) throws IOException {
    nextReviewNanos = nowNanos + REVIEW_NANOS;
    if (broken != null) {
      failAll(broken);
    } else {
      receives.review(emptied);
    }
  }
}
