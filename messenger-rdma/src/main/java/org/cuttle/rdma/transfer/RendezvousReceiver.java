package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.QueueContext;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Reservation;
import org.jspecify.annotations.Nullable;

/**
 * The receiving end of a link's one-sided transfers, whose steps {@link RendezvousMessage}
 * describes. If the sender offers its memory, this end fetches the bytes with RDMA Reads. If the
 * sender asks for a place, this end opens a memory window for the sender to Write through. It shuts
 * that memory window before the handler hears of the bytes, so that the peer cannot change them
 * afterwards. Only its worker may use it.
 */
final class RendezvousReceiver {
  /** A transfer is read in steps, so that one is checksummed while the next arrives. */
  private static final int READ_BYTES = 256 * 1024;

  private enum State {
    STARTING,
    READING,
    GRANTING,
    GRANTED,
    SHUTTING,
    ANSWERING,
    DECLINING,
    COPYING,
    FINISHED
  }

  private final QueueContext context;
  private final MemoryWindowPool memoryWindows;
  private final WorkQueue queue;
  private final LinkHandler handler;
  private final TransferTable<Arrival> transfers = new TransferTable<>(Arrival::new);

  // The Reads in flight, which complete in order.
  private final int[] readFences = new int[ConnectParameters.MAX_READS];
  private final @Nullable Arrival[] readFor = new Arrival[ConnectParameters.MAX_READS];
  private int readsPosted;
  private int readsCompleted;

  private final ReadSlots slots;
  private boolean enabled;
  private boolean failed;
  private boolean awaitsRegistration;

  RendezvousReceiver(
      QueueContext context,
      MemoryWindowPool memoryWindows,
      WorkQueue queue,
      ReadSlots slots,
      LinkHandler handler) {
    this.slots = slots;
    this.context = context;
    this.memoryWindows = memoryWindows;
    this.queue = queue;
    this.handler = handler;
  }

  void onAgreed(ConnectParameters own) {

    enabled = own.has(ConnectParameters.NOTICES);
  }

  boolean isBusy() {
    return transfers.size() > 0;
  }

  boolean awaitsRegistration() {
    return awaitsRegistration;
  }

  /** Takes a notice. The bytes of DATA start at {@code dataAt} in the receive buffers. */
  void onNotice(RendezvousMessage notice, int dataAt) throws ProtocolException {
    if (notice.kind == RendezvousMessage.WRITTEN) {
      Arrival transfer = transfers.find(notice);
      if (transfer.state != State.GRANTED || notice.length != transfer.length) {
        throw notice.outOfPlace();
      }
      requireNonNull(transfer.memoryWindow).onPeerFinished(queue, notice);
      transfer.state = State.SHUTTING;
    } else if (notice.invalidated || !enabled) {
      throw notice.outOfPlace();
    } else if (notice.kind == RendezvousMessage.DATA) {
      copy(notice, dataAt);
    } else {
      begin(notice);
    }
  }

  /**
   * Posts what is due, and only then calls the handler, so that the device works while that checks
   * the bytes.
   */
  void advance() throws IOException {
    for (;
        readsCompleted != readsPosted
            && queue.ring.hasCompleted(readFences[readSlot(readsCompleted)]);
        readsCompleted++) {
      Arrival transfer = requireNonNull(readFor[readSlot(readsCompleted)]);
      transfer.landed = Math.min(transfer.length, transfer.landed + READ_BYTES);
      slots.release();
    }
    awaitsRegistration = false;
    for (int i = 0; i < transfers.size(); i++) {
      Arrival transfer = transfers.get(i);
      for (State before = null; before != transfer.state; transfer.state = step(transfer)) {
        before = transfer.state;
      }
    }
    queue.post();
    for (int i = 0; i < transfers.size() && !failed; i++) {
      report(transfers.get(i));
    }
    if (!failed) {
      transfers.sweep();
    }
  }

  /** From here on the peer can reach no memory. This end's own Reads may still be landing. */
  void onQueuePairFailed() {
    failed = true;
    for (int i = 0; i < transfers.size(); i++) {
      transfers.get(i).destroyMemoryWindow();
    }
  }

  void onQueuePairDestroyed() {
    transfers.releaseAll();
  }

  private void begin(RendezvousMessage notice) throws ProtocolException {
    if (!transfers.isFree(notice.id)) {
      throw notice.outOfPlace();
    }
    Arrival transfer = transfers.add(notice.id, notice.length);
    transfer.state = State.STARTING;
    transfer.offered = notice.kind == RendezvousMessage.OFFER;
    transfer.remoteAddress = notice.address;
    transfer.remoteKey = notice.key;
    Reservation place = handler.reserve(notice.length);
    transfer.place = place;
    if (place != null) {
      transfer.address = place.address();
      transfer.region = place.region();
    }
  }

  private State step(Arrival transfer) throws IOException {
    return switch (transfer.state) {
      case STARTING -> start(transfer);
      case READING -> read(transfer);
      case GRANTING -> grant(transfer);
      case SHUTTING -> shut(transfer);
      case ANSWERING, DECLINING -> answer(transfer);
      case GRANTED, COPYING, FINISHED -> transfer.state;
    };
  }

  private State start(Arrival transfer) {
    if (transfer.offered ? slots.size() == 0 : !context.registration().hasMemoryWindows()) {
      return State.DECLINING;
    }
    if (!transfer.tryToHoldRegion(context.registration().bulk)) {
      awaitsRegistration = true;
      return State.STARTING;
    }
    if (!transfer.isRegistered()) {
      return State.DECLINING;
    }
    return transfer.offered ? State.READING : State.GRANTING;
  }

  private State read(Arrival transfer) throws IOException {
    while (transfer.posted < transfer.length
        && slots.hasOneFor(readsPosted - readsCompleted)
        && queue.makeRoom()) {
      int bytes = Math.min(READ_BYTES, transfer.length - transfer.posted);
      SendBatch batch = queue.begin(Operation.READ);
      batch.setRemote(transfer.remoteAddress + transfer.posted, transfer.remoteKey);
      batch.addPiece(transfer.address + transfer.posted, bytes, transfer.registration().localKey());
      transfer.posted += bytes;
      slots.take();
      readFor[readSlot(readsPosted)] = transfer;
      readFences[readSlot(readsPosted++)] = queue.signal();
    }
    return transfer.landed == transfer.length ? State.ANSWERING : State.READING;
  }

  private State grant(Arrival transfer) throws IOException {
    if (!queue.hasRoomForNotice()) {
      return State.GRANTING;
    }
    MemoryWindow memoryWindow = memoryWindows.take();
    if (memoryWindow == null) {
      return State.DECLINING;
    }
    transfer.memoryWindow = memoryWindow;
    // A peer that left bytes unwritten could otherwise test its guesses at what was there before.
    MemorySegment memory = requireNonNull(transfer.place).region().memory();
    memory.asSlice(transfer.address - memory.address(), transfer.length).fill((byte) 0);
    memoryWindow.open(queue, transfer, RendezvousMessage.GRANT);
    return State.GRANTED;
  }

  private State shut(Arrival transfer) throws IOException {
    if (!transfer.shutMemoryWindow(queue, memoryWindows)) {
      return State.SHUTTING;
    }
    transfer.landed = transfer.length;
    return State.ANSWERING;
  }

  private State answer(Arrival transfer) throws IOException {
    if (!queue.hasRoomForNotice()) {
      return transfer.state;
    }
    boolean declining = transfer.state == State.DECLINING;
    int kind = declining ? RendezvousMessage.DECLINE : RendezvousMessage.DONE;
    if (transfer.offered) {
      queue.addLastNotice(kind, transfer.id, transfer.length, transfer.remoteKey);
    } else {
      queue.addNotice(kind, transfer.id, transfer.length, 0, 0);
    }
    if (declining) {
      return State.COPYING;
    }
    transfers.finish(transfer);
    return State.FINISHED;
  }

  /** Bytes that have no place are dropped, since the handler then takes no more at all. */
  private void copy(RendezvousMessage notice, int dataAt) throws ProtocolException {
    Arrival transfer = transfers.find(notice);
    if (transfer.state != State.COPYING || notice.length > transfer.length - transfer.landed) {
      throw notice.outOfPlace();
    }
    if (transfer.place != null) {
      MemorySegment memory = transfer.place.region().memory();
      MemorySegment.copy(
          context.received(),
          dataAt,
          memory,
          transfer.address - memory.address() + transfer.landed,
          notice.length);
      handler.count(Counter.BYTES_COPIED, notice.length);
    }
    transfer.landed += notice.length;
    if (transfer.landed == transfer.length) {
      transfer.state = State.FINISHED;
      transfers.finish(transfer);
    }
  }

  private void report(Arrival transfer) {
    int bytes = transfer.landed - transfer.reported;
    transfer.reported = transfer.landed;
    if (bytes > 0 && transfer.place != null) {
      transfer.place.onLanded(bytes);
    }
  }

  private static int readSlot(int read) {
    return read & (ConnectParameters.MAX_READS - 1);
  }

  private static final class Arrival extends Transfer {
    State state = State.FINISHED;
    boolean offered;

    @Nullable Reservation place;

    int landed;
    int reported;

    @Override
    void release() {
      super.release();
      Reservation held = place;
      place = null;
      landed = 0;
      reported = 0;
      if (held != null) {
        held.release();
      }
    }
  }
}
