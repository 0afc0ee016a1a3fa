package org.cuttle.rdma;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.rdma.SimulatedDevice.Completion;
import org.cuttle.rdma.SimulatedDevice.Piece;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ImmediateData;

/**
 * A simulated queue pair. As on a real one, requests complete in order, and a slot is free only
 * once its completion is reaped.
 */
final class SimulatedQueuePair implements Verbs.QueuePair {
  private static final AtomicInteger NUMBERS = new AtomicInteger(16);
  private static final int PENDING = -1;

  private static final class Send {
    WorkRequest request;
    long position;
    byte[] whenPosted;
    long effectNanos;
    long completionNanos;
    int status = PENDING;
  }

  SimulatedQueuePair peer;
  int maxReads;

  private final int number = NUMBERS.incrementAndGet();
  private final SimulatedVerbs verbs;
  private final SimulatedId id;
  private final SimulatedDevice.SimDomain domain;
  private final Personality personality;
  private final SimulatedDevice.SimCompletionQueue cq;
  private final SimulatedDevice.SimReceiveQueue receives;
  private final boolean hasSharedReceiveQueue;
  private final int depth;
  private final ArrayDeque<Send> sends = new ArrayDeque<>();
  private long posted;
  private long reaped;
  private boolean failed;

  // When the device will have dealt with the last request, and when this end's wire will be idle.
  private long queueFreeNanos;
  private long wireFreeNanos;

  private long lastArrivalNanos;

  SimulatedQueuePair(
      SimulatedVerbs verbs,
      SimulatedId id,
      Verbs.Domain domain,
      Verbs.CompletionQueue cq,
      Verbs.SharedQueue srq,
      int depth,
      int receiveDepth) {
    this.verbs = verbs;
    this.id = id;
    this.domain = (SimulatedDevice.SimDomain) domain;
    this.personality = this.domain.device.personality;
    this.cq = (SimulatedDevice.SimCompletionQueue) cq;
    this.hasSharedReceiveQueue = srq != null;
    this.receives =
        srq != null
            ? (SimulatedDevice.SimReceiveQueue) srq
            : this.domain.newReceiveQueue(receiveDepth);
    this.depth = depth;
  }

  @Override
  public int number() {
    return number;
  }

  @Override
  public int maxInlineBytes() {
    return personality.inlineBytes();
  }

  @Override
  public void postReceives(ReceiveBatch batch) {
    synchronized (verbs) {
      verbs.require(!hasSharedReceiveQueue, "a queue pair with a shared queue was given a buffer");
      receives.post(batch);
      if (failed) {
        flushReceives();
      }
    }
  }

  @Override
  public int post(SendBatch batch) {
    synchronized (verbs) {
      verbs.require(peer != null, "a send was posted before the connection was up");
      WorkRequest.chainOf(batch)
          .forEach(request -> sends.add(schedule(personality.interpret(request))));
      verbs.expect(readsInFlight() <= maxReads, "too many Reads were outstanding");
      verbs.require(posted - reaped <= depth, "a send queue overran");
      verbs.busy.add(this);
      return batch.count();
    }
  }

  @Override
  public void moveToError() {
    synchronized (verbs) {
      if (failed) {
        return;
      }
      failed = true;
      if (!hasSharedReceiveQueue) {
        flushReceives();
        return;
      }
      if (verbs.swallowingBuffers) {
        receives.posted.poll();
      }
      if (personality.reportsLastReceive()) {
        id.raise(Verbs.Event.Kind.LAST_RECEIVE_REACHED, "the queue pair failed");
      }
    }
  }

  @Override
  public void destroy() {
    synchronized (verbs) {
      verbs.require(failed && sends.isEmpty(), "a queue pair was destroyed before its flush");
      verbs.require(
          cq.queued.stream().noneMatch(completion -> completion.queuePair() == this),
          "a queue pair was destroyed with completions queued");
      verbs.lockableBytes += id.pinnedBytes();
      verbs.busy.remove(this);
      verbs.died(this);
    }
  }

  long readsInFlight() {
    return sends.stream().filter(each -> each.request.opcode() == Abi.IBV_WR_RDMA_READ).count();
  }

  long nextEventNanos() {
    if (verbs.droppingPackets && !failed) {
      return Long.MAX_VALUE;
    }
    return sends.stream()
        .mapToLong(
            each ->
                each.status == PENDING
                    ? each.effectNanos
                    : each == sends.peek() ? each.completionNanos : Long.MAX_VALUE)
        .min()
        .orElse(Long.MAX_VALUE);
  }

  /** Carries out, and then completes, whatever is due. */
  void advance(long nowNanos) {
    for (Send send : sends) {
      if (failed || verbs.droppingPackets) {
        break;
      }
      if (send.status == PENDING && send.effectNanos <= nowNanos) {
        send.status = carryOut(send.request, send.whenPosted);
        if (send.status != Abi.IBV_WC_SUCCESS) {
          moveToError();
        }
      }
    }
    for (Send next;
        (next = sends.peek()) != null
            && (failed || (next.status != PENDING && next.completionNanos <= nowNanos)); ) {
      Send send = sends.remove();
      int status = send.status == PENDING ? Abi.IBV_WC_WR_FLUSH_ERR : send.status;
      if (status != Abi.IBV_WC_SUCCESS || send.request.signalled()) {
        cq.add(
            new Completion(send.request.id(), status, 0, 0, 0, this, () -> reaped = send.position));
      }
    }
    if (sends.isEmpty()) {
      verbs.busy.remove(this);
    }
  }

  private Send schedule(WorkRequest request) {
    int opcode = request.opcode();
    boolean local = opcode == Abi.IBV_WR_BIND_MW || opcode == Abi.IBV_WR_LOCAL_INV;
    Send send = new Send();
    send.request = request;
    send.position = ++posted;
    send.whenPosted = opcode == Abi.IBV_WR_RDMA_READ ? new byte[0] : join(request.pieces());
    verbs.require(
        !request.inline() || send.whenPosted.length <= maxInlineBytes(), "too much inline data");
    verbs.require(
        opcode != Abi.IBV_WR_BIND_MW || request.immediate() == 0, "a binding has immediate data");
    verbs.require(
        opcode != Abi.IBV_WR_SEND_WITH_INV || personality.hasMemoryWindows(),
        "the device cannot invalidate");

    Timing timing = verbs.timing;
    queueFreeNanos =
        Math.max(queueFreeNanos, verbs.nowNanos())
            + (local ? timing.bindNanos() : timing.requestNanos());
    if (local) {
      send.effectNanos = queueFreeNanos;
      send.completionNanos = send.effectNanos;
    } else if (opcode == Abi.IBV_WR_RDMA_READ) {
      send.effectNanos =
          peer.transmit(queueFreeNanos + timing.latencyNanos(), request.bytes())
              + timing.latencyNanos();
      send.completionNanos = send.effectNanos;
    } else {
      long leftNanos = transmit(queueFreeNanos, request.bytes());
      // The next request is fetched while this one is on the wire.
      queueFreeNanos = Math.max(queueFreeNanos, leftNanos - timing.requestNanos());
      send.effectNanos = Math.max(leftNanos + timing.latencyNanos(), lastArrivalNanos);
      lastArrivalNanos = send.effectNanos;
      send.completionNanos = send.effectNanos + timing.latencyNanos();
    }
    return send;
  }

  /**
   * Returns when the bytes have left. A single packet slips in between those of a Read's answer.
   */
  private long transmit(long readyNanos, int bytes) {
    Timing timing = verbs.timing;
    wireFreeNanos =
        Math.max(wireFreeNanos, readyNanos) + timing.wireNanos(bytes) * domain.device.slowness;
    return bytes > Timing.MTU
        ? wireFreeNanos
        : Math.min(
            wireFreeNanos, readyNanos + timing.wireNanos(Timing.MTU) + timing.wireNanos(bytes));
  }

  private int carryOut(WorkRequest request, byte[] whenPosted) {
    if (!request.inline() && request.opcode() != Abi.IBV_WR_RDMA_READ) {
      if (!request.pieces().stream().allMatch(piece -> domain.check(piece, false))) {
        return Abi.IBV_WC_LOC_PROT_ERR;
      }
      verbs.require(
          Arrays.equals(whenPosted, join(request.pieces())), "a posted buffer was reused");
    }
    switch (request.opcode()) {
      case Abi.IBV_WR_SEND_WITH_IMM, Abi.IBV_WR_SEND_WITH_INV -> {
        boolean invalidates = request.opcode() == Abi.IBV_WR_SEND_WITH_INV;
        int word = verbs.tampered(ByteBuffer.allocate(4).putInt(0, request.immediate())).getInt(0);
        boolean notice =
            invalidates || ImmediateData.has(request.immediate(), ImmediateData.NOTICE);
        return peer.receive(
            notice ? verbs.tampered(ByteBuffer.wrap(whenPosted)).array() : whenPosted,
            word,
            invalidates);
      }
      case Abi.IBV_WR_BIND_MW -> {
        if (verbs.failingBindings) {
          return Abi.IBV_WC_MW_BIND_ERR;
        }
        domain.bind(this, request.memoryWindow(), request.bound(), request.key(), request.access());
      }
      case Abi.IBV_WR_LOCAL_INV -> {
        return shut(request.immediate()) ? Abi.IBV_WC_SUCCESS : Abi.IBV_WC_MW_BIND_ERR;
      }
      default -> {
        return reachInto(peer, request, whenPosted);
      }
    }
    return Abi.IBV_WC_SUCCESS;
  }

  private boolean shut(int key) {
    SimulatedDevice.SimMemoryWindow memoryWindow = domain.memoryWindowWith(key);
    boolean open = memoryWindow != null && memoryWindow.queuePair == this;
    verbs.expect(open, "a memory window that is not open was shut");
    if (open) {
      memoryWindow.shown = null;
    }
    return open;
  }

  /** Unlike Soft-RoCE, it holds a Read or a Write to the bounds of the memory window itself. */
  private int reachInto(SimulatedQueuePair target, WorkRequest request, byte[] written) {
    if (target.failed) {
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    boolean read = request.opcode() == Abi.IBV_WR_RDMA_READ;
    SimulatedDevice.SimMemoryWindow memoryWindow = target.domain.memoryWindowWith(request.key());
    if (memoryWindow == null) {
      return Abi.IBV_WC_REM_ACCESS_ERR;
    }
    if (!memoryWindow.allows(
        target,
        request.remoteAddress(),
        request.bytes(),
        read ? Abi.IBV_ACCESS_REMOTE_READ : Abi.IBV_ACCESS_REMOTE_WRITE)) {
      verbs.expect(false, "a transfer strayed from its memory window");
      return Abi.IBV_WC_REM_ACCESS_ERR;
    }
    MemorySegment remote = SimulatedDevice.at(request.remoteAddress(), request.bytes());
    if (read) {
      domain.check(request.pieces().getFirst(), true);
      request.pieces().getFirst().bytes().copyFrom(remote);
    } else {
      remote.copyFrom(MemorySegment.ofArray(written));
    }
    return Abi.IBV_WC_SUCCESS;
  }

  private int receive(byte[] bytes, int word, boolean invalidates) {
    if (failed) {
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    if (invalidates && !shut(word)) {
      return Abi.IBV_WC_REM_ACCESS_ERR;
    }
    Piece buffer = receives.posted.poll();
    if (buffer == null || bytes.length > buffer.length()) {
      verbs.expect(false, buffer == null ? "receiver not ready" : "a send overran its buffer");
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    buffer.bytes().copyFrom(MemorySegment.ofArray(bytes));
    cq.add(
        new Completion(
            buffer.address(),
            0,
            bytes.length,
            word,
            invalidates ? Abi.IBV_WC_WITH_INV : Abi.IBV_WC_WITH_IMM,
            this,
            () -> receives.owned.remove(buffer.address())));
    return Abi.IBV_WC_SUCCESS;
  }

  private void flushReceives() {
    while (!receives.posted.isEmpty()) {
      cq.add(
          new Completion(
              receives.posted.remove().address(),
              Abi.IBV_WC_WR_FLUSH_ERR,
              0,
              0,
              0,
              this,
              () -> {}));
    }
  }

  private static byte[] join(List<Piece> pieces) {
    ByteBuffer joined = ByteBuffer.allocate(pieces.stream().mapToInt(Piece::length).sum());
    pieces.forEach(piece -> joined.put(piece.bytes().asByteBuffer()));
    return joined.array();
  }
}
