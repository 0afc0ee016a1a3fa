package org.cuttle.rdma.transfer;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.cuttle.transport.Lease;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/**
 * The receiving end of a link's one-sided transfers. It Reads what is offered, or opens a window to
 * be Written through, and shuts that before the handler hears of the bytes. Only its worker may use
 * it.
 */
final class RendezvousReceiver {
  /** A transfer is read in steps, so that one is checksummed while the next arrives. */
  private static final int READ_BYTES = 256 * 1024;

  private enum State {
    IDLE,
    READING,
    GRANTING,
    GRANTED,
    WRITTEN,
    SHUTTING
  }

  final MemoryWindow window;

  private final WorkQueue queue;
  private final LinkHandler handler;
  private int maxReads;
  private boolean enabled;

  private State state = State.IDLE;
  private int answer = RendezvousMessage.NONE;
  private @Nullable Lease lease;
  private int length;
  private long remoteAddress;
  private int remoteKey;

  /** The ring positions of the Reads in flight, or of the request that shuts the window. */
  private final int[] fences = new int[ConnectParameters.MAX_READS];

  private int readsPosted;
  private int readsCompleted;

  RendezvousReceiver(DeviceRegistration device, WorkQueue queue, LinkHandler handler) {
    this.queue = queue;
    this.handler = handler;
    this.window = new MemoryWindow(device, queue);
  }

  void onAgreed(ConnectParameters own, ConnectParameters peer) {
    maxReads = Math.min(own.reads(), peer.reads());
    enabled = own.has(ConnectParameters.NOTICES);
  }

  /** While this holds, the peer may send none of the link's bytes. */
  boolean isBusy() {
    return state != State.IDLE || answer != RendezvousMessage.NONE;
  }

  void onRendezvous(RendezvousMessage notice) throws ProtocolException {
    if (notice.kind == RendezvousMessage.WRITTEN
        && state == State.GRANTED
        && notice.length == length) {
      state = State.WRITTEN;
      return;
    }
    if (notice.kind == RendezvousMessage.WRITTEN || isBusy() || !enabled) {
      throw notice.outOfPlace();
    }
    length = notice.length;
    remoteAddress = notice.address;
    remoteKey = notice.key;
    readsPosted = 0;
    readsCompleted = 0;
    boolean reading = notice.kind == RendezvousMessage.OFFER;
    lease = (reading ? maxReads > 0 : window.hasWindow()) ? handler.lease(length) : null;
    if (lease != null && window.hold(lease.region())) {
      state = reading ? State.READING : State.GRANTING;
    } else {
      letGo();
      answer = RendezvousMessage.DECLINE;
    }
  }

  /** Posts what is due. Returns how many more bytes have landed, which the handler must be told. */
  int advance() throws IOException {
    int landed = 0;
    if (state == State.READING) {
      landed = read();
    } else if (state == State.GRANTING && queue.makeRoom() && queue.hasCredit()) {
      long address = requireNonNull(lease).address();
      // A peer that left bytes unwritten could otherwise test its guesses at what was there before.
      MemorySegment memory = lease.region().memory();
      memory.asSlice(address - memory.address(), length).fill((byte) 0);
      queue.addRendezvous(
          RendezvousMessage.GRANT,
          length,
          address,
          window.open(address, length, Abi.IBV_ACCESS_REMOTE_WRITE));
      state = State.GRANTED;
    } else if (state == State.WRITTEN && queue.makeRoom()) {
      fences[0] = window.shut();
      state = State.SHUTTING;
    } else if (state == State.SHUTTING && queue.ring.hasCompleted(fences[0])) {
      landed = length;
      finish();
    }
    if (answer != RendezvousMessage.NONE && queue.makeRoom() && queue.hasCredit()) {
      queue.addRendezvous(answer, length, 0, 0);
      answer = RendezvousMessage.NONE;
    }
    queue.post();
    return landed;
  }

  /** No device can reach the landing any more. */
  void letGo() {
    window.letGo();
    Lease held = lease;
    lease = null;
    if (held != null) {
      held.release();
    }
  }

  private int read() throws IOException {
    int before = endOf(readsCompleted);
    while (readsCompleted < readsPosted
        && queue.ring.hasCompleted(fences[readsCompleted % fences.length])) {
      readsCompleted++;
    }
    while (endOf(readsPosted) < length
        && readsPosted - readsCompleted < maxReads
        && queue.makeRoom()) {
      int from = endOf(readsPosted);
      SendBatch batch = queue.begin(Operation.READ);
      batch.setRemote(remoteAddress + from, remoteKey);
      batch.addPiece(
          requireNonNull(lease).address() + from, endOf(readsPosted + 1) - from, window.localKey());
      fences[readsPosted++ % fences.length] = queue.signal();
    }
    if (endOf(readsCompleted) == length) {
      finish();
    }
    return endOf(readsCompleted) - before;
  }

  private int endOf(int reads) {
    return (int) Math.min(length, (long) reads * READ_BYTES);
  }

  private void finish() {
    letGo();
    state = State.IDLE;
    answer = RendezvousMessage.DONE;
  }
}
