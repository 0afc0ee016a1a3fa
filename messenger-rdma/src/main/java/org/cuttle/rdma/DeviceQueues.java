package org.cuttle.rdma;

import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.ReceiveQueue;
import org.cuttle.rdma.queue.SendRing;
import org.cuttle.rdma.queue.WorkTrace;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ImmediateData;
import org.jspecify.annotations.Nullable;

/** One worker's completion queue and shared receive queue on one device, and the links on them. */
final class DeviceQueues {
  private static final long REVIEW_NANOS = 100_000_000;

  private final RdmaDriver driver;
  final DeviceRegistration registration;
  final CreditPool credits;

  final QueueContext context;
  private final WorkTrace trace = new WorkTrace();

  private final Verbs.CompletionQueue completionQueue;
  private final ReceiveQueue receives;
  private final Completions completions = new Completions();
  private final @Nullable RdmaLink[] links;
  private final ArrayDeque<RdmaLink> awaitingFloor = new ArrayDeque<>();
  private int linkCount;

  /** Completions that were polled on the way to sleep, and not yet handled. */
  private int polledEarly;

  private final int entries;
  private long polled;
  private boolean emptied;
  private long nextReviewNanos;
  private @Nullable IOException broken;

  DeviceQueues(RdmaDriver driver, DeviceRegistration registration) throws IOException {
    this.driver = driver;
    this.registration = registration;
    this.context =
        new QueueContext(driver.memory, registration, driver.sendView, driver.batch, trace);

    Verbs.Domain domain = registration.domain();
    int share = driver.transport.receiveChunksPerQueue();
    int depth = Math.min(share, Math.min(domain.maxSharedReceives(), domain.maxCompletions() / 2));
    this.receives = new ReceiveQueue(driver.memory.receive(), registration, trace, depth);
    this.credits = new CreditPool(receives.creditable());
    // A flush completes every request, signalled or not, so the queue has room for them all.
    int fitting = (domain.maxCompletions() - depth) / SendRing.DEPTH;
    this.links = new RdmaLink[Math.min(Math.min(credits.maxLinks(), fitting), ImmediateData.SLOTS)];
    this.entries = depth + links.length * SendRing.DEPTH;
    try {
      receives.postAll();
      this.completionQueue = domain.createCompletionQueue(entries, driver.channel);
    } catch (IOException e) {
      receives.destroy();
      throw e;
    }
  }

  boolean isUnused() {
    return linkCount == 0;
  }

  /** Returns a mark behind every completion that can be queued now. */
  long mark() {
    return polled + entries;
  }

  /**
   * Returns whether the completions before a mark have been handled. Ask only after a later poll.
   */
  boolean hasPassed(long mark) {
    return emptied || polled >= mark;
  }

  /** Returns the new link's slot. */
  int enlist(RdmaLink link) throws IOException {
    if (broken != null) {
      throw new IOException(broken.getMessage(), broken);
    }
    if (linkCount == links.length || !credits.enlist()) {
      throw new IOException(
          "the receive buffers on %s allow only %d links to a worker. Raise receiveMemory."
              .formatted(registration.device().name(), linkCount));
    }
    int slot = 0;
    while (links[slot] != null) {
      slot++;
    }
    links[slot] = link;
    linkCount++;
    awaitingFloor.add(link);
    return slot;
  }

  Verbs.QueuePair createQueuePair(Verbs.Id id) throws IOException {
    return id.createQueuePair(
        registration.domain(), completionQueue, receives.queue(), SendRing.DEPTH);
  }

  void leave(int slot, @Nullable Credits held) {
    awaitingFloor.remove(links[slot]);
    links[slot] = null;
    linkCount--;
    credits.leave(held);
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
    } catch (IOException e) {
      emptied = true;
      failAll(e);
    }
    if (nowNanos >= nextReviewNanos) {
      review(nowNanos);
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
    return credits.isContended() || broken != null
        ? Math.max(0, nextReviewNanos - nowNanos)
        : Long.MAX_VALUE;
  }

  /** Fails every link. The queues are destroyed after the last, and made anew for the next. */
  void failAll(IOException cause) {
    broken = cause;
    for (RdmaLink link : links) {
      if (link != null) {
        link.fail(cause);
      }
    }
  }

  void destroy() {
    receives.destroy();
    completionQueue.destroy();
  }

  private void complete(int i) {
    long id = completions.id(i);
    boolean isSend = SendRing.isSend(id);
    boolean succeeded = completions.status(i) == Abi.IBV_WC_SUCCESS;

    int slot = isSend ? SendRing.linkSlot(id) : ImmediateData.slot(completions.immediate(i));
    RdmaLink link = slot < links.length ? links[slot] : null;
    boolean found = link != null && link.queuePairNumber() == completions.queuePair(i);
    if (!isSend) {
      traceCompletion(
          i, receives.onCompleted(id), WorkTrace.RECEIVE, succeeded ? completions.length(i) : 0);
    } else if (link != null && found) {
      SendRing ring = link.onSendCompleted(id);
      traceCompletion(i, ring.numberOf(id), ring.operationOf(id).label, 0);
    }
    if (!succeeded) {
      failQueuePair(completions.queuePair(i), new IOException(completions.describeFailure(i)));
    } else if (link != null && found && !isSend && completions.hasImmediate(i)) {
      int offset = (int) (id - driver.memory.receive().base());
      link.onReceive(completions.immediate(i), offset, completions.length(i));
    } else if (!isSend) {
      failQueuePair(
          completions.queuePair(i), new ProtocolException("a send has false immediate data"));
    }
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

  private void review(long nowNanos) {
    nextReviewNanos = nowNanos + REVIEW_NANOS;
    if (broken != null) {
      failAll(broken);
    } else if (emptied && receives.countLost()) {
      failAll(new IOException("the device has lost most of the shared receive buffers"));
    }
    credits.setBuffers(receives.creditable());
    if (credits.isContended()) {
      credits.review();
    }
  }
}
