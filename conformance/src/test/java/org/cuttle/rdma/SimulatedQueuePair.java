package org.cuttle.rdma;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.rdma.SimulatedDevice.Completion;
import org.cuttle.rdma.SimulatedDevice.Piece;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;

/** A simulated queue pair. As on a real one, a slot is free only once its completion is reaped. */
final class SimulatedQueuePair implements Verbs.QueuePair {
  private static final AtomicInteger NUMBERS = new AtomicInteger(16);
  private static final int MAX_INLINE = 128;

  @SuppressWarnings("ArrayRecordComponent") // Sends are never compared.
  private record Send(
      long id, long position, int flags, int immediate, List<Piece> pieces, byte[] whenPosted) {}

  SimulatedQueuePair peer;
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
      for (long next = batch.address(); next != 0; ) {
        MemorySegment request = SimulatedDevice.at(next, Abi.SEND_WR_BYTES);
        sends.add(read(request));
        next = request.get(JAVA_LONG, Abi.SEND_WR_NEXT);
      }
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

  void transmit() {
    while (!sends.isEmpty() && (failed || !verbs.droppingPackets)) {
      Send send = sends.remove();
      verbs.require(
          Arrays.equals(
              send.whenPosted(), send.pieces().isEmpty() ? send.whenPosted() : join(send.pieces())),
          "a posted buffer was reused");
      int status = failed ? Abi.IBV_WC_WR_FLUSH_ERR : peer.receive(send);
      if (status != Abi.IBV_WC_SUCCESS || (send.flags() & Abi.IBV_SEND_SIGNALED) != 0) {
        cq.add(new Completion(send.id(), status, 0, 0, this, () -> reaped = send.position()));
      }
      if (status != Abi.IBV_WC_SUCCESS) {
        moveToError();
      }
    }
    if (sends.isEmpty()) {
      domain.device.busy.remove(this);
    }
  }

  private int receive(Send send) {
    if (failed) {
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    Piece buffer = srq.posted.poll();
    byte[] bytes = send.whenPosted();
    if (buffer == null || bytes.length > buffer.length()) {
      verbs.require(false, buffer == null ? "receiver not ready" : "a send overran its buffer");
      return Abi.IBV_WC_RETRY_EXC_ERR;
    }
    buffer.bytes().copyFrom(MemorySegment.ofArray(bytes));
    Runnable reaped = () -> srq.owned.remove(buffer.address());
    cq.add(new Completion(buffer.address(), 0, bytes.length, send.immediate(), this, reaped));
    return Abi.IBV_WC_SUCCESS;
  }

  private Send read(MemorySegment request) {
    int flags = request.get(JAVA_INT, Abi.SEND_WR_FLAGS);
    boolean inline = (flags & Abi.IBV_SEND_INLINE) != 0;
    List<Piece> pieces = new ArrayList<>();
    for (long i = 0; i < request.get(JAVA_INT, Abi.SEND_WR_NUM_SGE); i++) {
      pieces.add(Piece.read(request.get(JAVA_LONG, Abi.SEND_WR_SG_LIST) + i * Abi.SGE_BYTES));
      if (!inline) {
        domain.check(pieces.getLast(), false);
      }
    }
    byte[] bytes = join(pieces);
    verbs.require(!inline || bytes.length <= MAX_INLINE, "too much inline data");
    return new Send(
        request.get(JAVA_LONG, Abi.SEND_WR_ID),
        ++posted,
        flags,
        request.get(JAVA_INT, Abi.SEND_WR_IMMEDIATE),
        inline ? List.of() : pieces,
        bytes);
  }

  private static byte[] join(List<Piece> pieces) {
    ByteBuffer joined = ByteBuffer.allocate(pieces.stream().mapToInt(Piece::length).sum());
    pieces.forEach(piece -> joined.put(piece.bytes().asByteBuffer()));
    return joined.array();
  }
}
