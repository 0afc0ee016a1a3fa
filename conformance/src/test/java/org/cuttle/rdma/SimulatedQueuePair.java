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
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ImmediateData;

/** A simulated queue pair. As on a real one, a slot is free only once its completion is reaped. */
final class SimulatedQueuePair implements Verbs.QueuePair {
  private static final AtomicInteger NUMBERS = new AtomicInteger(16);
  private static final int MAX_INLINE = 128;

  @SuppressWarnings("ArrayRecordComponent") // Sends are never compared.
  private record Send(WorkRequest request, long position, byte[] whenPosted) {}

  SimulatedQueuePair peer;
  int maxReads;
  private final int number = NUMBERS.incrementAndGet();
  private final SimulatedVerbs verbs;
  private final SimulatedVerbs.SimId id;
  private final SimulatedDevice.SimDomain domain;
  private final SimulatedDevice.SimCompletionQueue cq;
  private final SimulatedDevice.SimSharedQueue srq;
  private final int depth;
  private final ArrayDeque<Send> sends = new ArrayDeque<>();
  private long posted;
  private long reaped;
  private boolean failed;

  SimulatedQueuePair(
      SimulatedVerbs verbs,
      SimulatedVerbs.SimId id,
      Verbs.Domain domain,
      Verbs.CompletionQueue cq,
      Verbs.SharedQueue srq,
      int depth) {
    this.verbs = verbs;
    this.id = id;
    this.domain = (SimulatedDevice.SimDomain) domain;
    this.cq = (SimulatedDevice.SimCompletionQueue) cq;
    this.srq = (SimulatedDevice.SimSharedQueue) srq;
    this.depth = depth;
  }

  @Override
  public int number() {
    return number;
  }

  @Override
  public int maxInlineBytes() {
    return MAX_INLINE;
  }

  @Override
  public int post(SendBatch batch) {
    synchronized (verbs) {
      verbs.require(peer != null, "a send was posted before the connection was up");
      WorkRequest.chainOf(batch).forEach(request -> sends.add(check(request)));
      verbs.expect(readsInFlight() <= maxReads, "too many Reads were outstanding");
      verbs.require(posted - reaped <= depth, "a send queue overran");
      domain.device.busy.add(this);
      return batch.count();
    }
  }

  @Override
  public void moveToError() {
    synchronized (verbs) {
      if (!failed) {
        failed = true;
        if (verbs.swallowingBuffers) {
          srq.posted.poll();
        }
        id.raise(
            Verbs.Event.Kind.LAST_RECEIVE_REACHED, "the queue pair failed", ByteBuffer.allocate(0));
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
      domain.device.busy.remove(this);
      verbs.died(this);
    }
  }

  long readsInFlight() {
    return sends.stream().filter(each -> each.request().opcode() == Abi.IBV_WR_RDMA_READ).count();
  }

  void transmit() {
    while (!sends.isEmpty() && (failed || !verbs.droppingPackets)) {
      Send send = sends.remove();
      WorkRequest request = send.request();
      int status = failed ? Abi.IBV_WC_WR_FLUSH_ERR : carryOut(request, send.whenPosted());
      if (status != Abi.IBV_WC_SUCCESS || request.signalled()) {
        cq.add(new Completion(request.id(), status, 0, 0, this, () -> reaped = send.position()));
      }
      if (status != Abi.IBV_WC_SUCCESS) {
        moveToError();
      }
    }
    if (sends.isEmpty()) {
      domain.device.busy.remove(this);
    }
  }

  private int carryOut(WorkRequest request, byte[] whenPosted) {
    if (!request.inline() && request.opcode() != Abi.IBV_WR_RDMA_READ) {
      request.pieces().forEach(piece -> domain.check(piece, false));
      verbs.require(
          Arrays.equals(whenPosted, join(request.pieces())), "a posted buffer was reused");
    }
    switch (request.opcode()) {
      case Abi.IBV_WR_SEND_WITH_IMM -> {
        int stamp = verbs.tampered(ByteBuffer.allocate(4).putInt(0, request.immediate())).getInt(0);
        return peer.receive(
            ImmediateData.has(request.immediate(), ImmediateData.NOTICE)
                ? verbs.tampered(ByteBuffer.wrap(whenPosted)).array()
                : whenPosted,
            stamp);
      }
      case Abi.IBV_WR_BIND_MW ->
          domain.bind(this, request.window(), request.bound(), request.key(), request.access());
      case Abi.IBV_WR_LOCAL_INV -> domain.windowWith(request.immediate()).shown = null;
      default -> {
        return reachInto(peer, request);
      }
    }
    return Abi.IBV_WC_SUCCESS;
  }

  /** Unlike Soft-RoCE, it holds a Read or a Write to the bounds of the window itself. */
  private int reachInto(SimulatedQueuePair target, WorkRequest request) {
    if (target.failed) {
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    boolean read = request.opcode() == Abi.IBV_WR_RDMA_READ;
    Piece local = request.pieces().getFirst();
    domain.check(local, read);
    SimulatedDevice.SimWindow window = target.domain.windowWith(request.key());
    if (window == null) {
      return Abi.IBV_WC_REM_ACCESS_ERR;
    }
    if (!window.allows(
        target,
        request.remoteAddress(),
        local.length(),
        read ? Abi.IBV_ACCESS_REMOTE_READ : Abi.IBV_ACCESS_REMOTE_WRITE)) {
      verbs.expect(false, "a transfer strayed from its window");
      return Abi.IBV_WC_REM_ACCESS_ERR;
    }
    MemorySegment remote = SimulatedDevice.at(request.remoteAddress(), local.length());
    (read ? local.bytes() : remote).copyFrom(read ? remote : local.bytes());
    return Abi.IBV_WC_SUCCESS;
  }

  private int receive(byte[] bytes, int immediate) {
    if (failed) {
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    Piece buffer = srq.posted.poll();

    if (buffer == null || bytes.length > buffer.length()) {
      verbs.expect(false, buffer == null ? "receiver not ready" : "a send overran its buffer");
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    buffer.bytes().copyFrom(MemorySegment.ofArray(bytes));
    Runnable reaped = () -> srq.owned.remove(buffer.address());
    cq.add(new Completion(buffer.address(), 0, bytes.length, immediate, this, reaped));
    return Abi.IBV_WC_SUCCESS;
  }

  private Send check(WorkRequest request) {
    byte[] bytes = request.opcode() == Abi.IBV_WR_RDMA_READ ? new byte[0] : join(request.pieces());
    verbs.require(!request.inline() || bytes.length <= MAX_INLINE, "too much inline data");
    verbs.require(
        request.opcode() != Abi.IBV_WR_BIND_MW || request.immediate() == 0,
        "a binding has immediate data");
    return new Send(request, ++posted, bytes);
  }

  private static byte[] join(List<Piece> pieces) {
    ByteBuffer joined = ByteBuffer.allocate(pieces.stream().mapToInt(Piece::length).sum());
    pieces.forEach(piece -> joined.put(piece.bytes().asByteBuffer()));
    return joined.array();
  }
}
