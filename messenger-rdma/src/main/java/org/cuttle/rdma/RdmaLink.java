package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.queue.SendRing;
import org.cuttle.rdma.transfer.Traffic;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A link over one reliable-connected queue pair. It lasts from the resolution of the peer's address
 * until the device has finished with the queue pair's buffers. Only its worker may use it.
 */
final class RdmaLink implements Link, RdmaDriver.EventHandler {
  /** How long a teardown waits for the flush, on a device that never reports its end. */
  private static final long DRAIN_NANOS = 2_000_000_000;

  /**
   * How long a teardown waits for word that the last receive is done, which some devices never
   * send.
   */
  private static final long LAST_RECEIVE_NANOS = 50_000_000;

  private enum State {
    RESOLVING,
    AWAITING_GROUP,
    AWAITING_FLOOR,
    CONNECTING,
    OPEN,
    DRAINING,
    DESTROYED
  }

  private final RdmaDriver driver;
  private final Verbs.Id id;
  private final InetSocketAddress remote;
  private final int workerHint;

  /** The dialler's offer, on the accepting side. */
  private final @Nullable ConnectParameters request;

  private State state = State.RESOLVING;
  private @Nullable LinkHandler handler;
  private @Nullable QueueGroup group;
  private int slot;
  private @Nullable CreditPool pool;
  private @Nullable Credits credits;
  private Verbs.@Nullable QueuePair queuePair;
  private @Nullable Traffic traffic;
  private int queuePairNumber = -1;

  private boolean blocked;
  private boolean lastReceiveReached;
  private boolean sendsGoFirst;
  private long closedNanos;
  private long completionMark;

  // Its places in the driver's lists.
  boolean touched;
  @Nullable RdmaLink nextTouched;
  boolean awaitingChunks;
  boolean awaitingRegistration;

  RdmaLink(
      RdmaDriver driver,
      Verbs.Id id,
      InetSocketAddress remote,
      int workerHint,
      @Nullable ConnectParameters request,
      LinkHandler handler) {
    this.driver = driver;
    this.id = id;
    this.remote = remote;
    this.workerHint = workerHint;
    this.request = request;
    this.handler = handler;
  }

  int queuePairNumber() {
    return queuePairNumber;
  }

  @Override
  public InetSocketAddress localAddress() {
    return id.localAddress();
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return remote;
  }

  @Override
  public @Nullable DirectAccess directAccess() {
    return traffic == null ? null : traffic.regions;
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    blocked = true;
    if (state != State.OPEN) {
      return;
    }
    if (driver.isReceiving()) {
      // The write must wait: a send made during a poll would give the peer credit for receive
      // buffers that are not yet posted again.
      driver.touch(this);
      return;
    }
    traffic().write(pieces, driver.chunkWaiters.mayTake(this));
    blocked = pieces.count() > 0;
    if (traffic().needsChunks()) {
      driver.chunkWaiters.add(this);
    }
  }

  @Override
  public void close() {
    handler = null;
    if (state == State.DRAINING || state == State.DESTROYED) {
      return;
    }
    state = State.DRAINING;
    closedNanos = driver.host.nowNanos();
    if (queuePair != null) {
      id.disconnect();
      queuePair.moveToError();
      requireNonNull(group).receives.onFailed(slot);
      traffic().onQueuePairFailed();
    }
    driver.onDraining(this);
  }

  @Override
  public void onEvent(Event event) {
    try {
      switch (event.kind()) {
        case ADDRESS_RESOLVED -> {
          if (state == State.RESOLVING) {
            RdmaTransport.checkDevice(id, requireNonNull(id.device()));
            id.resolveRoute();
          }
        }
        case ROUTE_RESOLVED -> {
          if (state == State.RESOLVING) {
            enlist();
          }
        }
        case ESTABLISHED -> {
          if (state == State.CONNECTING && request == null) {
            traffic().agree(ConnectParameters.decode(event.privateData()));
          }
          open();
        }
        case REJECTED ->
            fail(
                new ConnectException(
                    ConnectParameters.decodeRefusal(event.privateData(), event.detail())));
        case NO_DEVICE -> fail(driver.transport.noDeviceFor(remote.getAddress()));
        case LAST_RECEIVE_REACHED -> {
          lastReceiveReached = true;
          fail(new IOException(event.detail()));
        }
        case QUEUES_FAILED -> requireNonNull(group).failAll(new IOException(event.detail()));
        case DEVICE_REMOVED, FAILED, CONNECT_REQUEST, JOINED ->
            fail(new IOException(event.detail()));
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  /** Asks its device for a place in a queue group. */
  void enlist() throws IOException {
    Verbs.Device device = id.device();
    if (device == null) {
      throw driver.transport.noDeviceFor(remote.getAddress());
    }
    driver.queuesOf(device).admit(this);
    state = State.AWAITING_GROUP;
  }

  boolean isAwaitingGroup() {
    return state == State.AWAITING_GROUP;
  }

  void onEnlisted(QueueGroup group, int slot, CreditPool pool) {
    this.group = group;
    this.slot = slot;
    this.pool = pool;
    state = State.AWAITING_FLOOR;
  }

  /** Fails before it has connected, and tells a dialling peer why. */
  void refuse(IOException cause) {
    if (request != null) {
      id.reject(ConnectParameters.encodeRefusal(String.valueOf(cause.getMessage())));
    }
    fail(cause);
  }

  /**
   * Makes the queue pair and connects it. Returns false while the link's first credits are still
   * being recalled from other links.
   */
  boolean tryToConnect() {
    if (state != State.AWAITING_FLOOR) {
      return true;
    }
    QueueGroup queues = requireNonNull(group);
    credits = requireNonNull(pool).admit(() -> driver.touch(this));
    if (credits == null) {
      return false;
    }
    try {
      id.setAckTimeout(driver.transport.ackTimeoutNanos);
      queuePair = queues.createQueuePair(slot, id);
      queuePairNumber = queuePair.number();
      traffic =
          new Traffic(
              queues.context,
              queues.memoryWindows,
              queuePair,
              credits,
              slot,
              requireNonNull(handler),
              () -> driver.touch(this));
      state = State.CONNECTING;
      ConnectParameters offer = traffic.parameters(workerHint, request);
      if (request == null) {
        id.connect(offer.encode(), offer.reads());
      } else {
        traffic.agree(request);
        id.accept(offer.encode(), offer.reads());
      }
    } catch (IOException e) {
      refuse(e);
    }
    return true;
  }

  /**
   * Takes a send from the peer. If {@code invalidated}, that send has also closed the memory window
   * that has {@code key}.
   */
  void onReceive(
      int immediate, ByteBuffer buffer, int offset, int length, boolean invalidated, int key) {
    if (request != null) {
      open(); // The first send can overtake the event.
    }
    if (state != State.OPEN) {
      return;
    }
    driver.touch(this);
    try {
      if (invalidated) {
        traffic().onInvalidated(key, immediate, buffer, offset, length);
      } else {
        traffic().onReceive(immediate, buffer, offset, length);
      }
    } catch (ProtocolException e) {
      fail(e);
    } catch (RuntimeException e) {
      // If this were thrown on, the other links' completions from the same poll would be lost.
      fail(new IOException(e.toString(), e));
    }
  }

  /** Takes a work request's completion, and returns the ring that the request was in. */
  SendRing onSendCompleted(long requestId) {
    driver.touch(this);
    traffic().queue.ring.onCompleted(requestId);
    return traffic().queue.ring;
  }

  /** Credits or slots may have come back, or a transfer may have moved on. */
  void resume() {
    boolean loansEnded = state == State.OPEN && traffic().hasTransfers() && advanceTransfers();
    wakeHandler(loansEnded);
  }

  void onChunksFree() {
    traffic().onChunksFree();
    resume();
  }

  void sendControl() throws IOException {
    if (state == State.OPEN) {
      traffic().queue.sendControl();
    }
  }

  void fail(IOException cause) {
    LinkHandler last = handler;
    close();
    if (last != null) {
      last.onFailure(cause);
    }
  }

  /** Returns whether the device has said that it is done with every buffer, or never will. */
  boolean isDrained(long nowNanos) {
    if (group == null || queuePair == null) {
      return true;
    }
    completionMark = group.mark();
    long waited = nowNanos - closedNanos;
    boolean receivesDone =
        lastReceiveReached || group.receives.isFlushed(slot) || waited >= LAST_RECEIVE_NANOS;
    return (receivesDone && traffic().queue.ring.isIdle()) || waited >= DRAIN_NANOS;
  }

  /** Returns whether the completions that were queued at {@link #isDrained} have been handled. */
  boolean mayBeDestroyed() {
    return queuePair == null || requireNonNull(group).hasPassed(completionMark);
  }

  void destroy() {
    state = State.DESTROYED;
    if (queuePair != null) {
      queuePair.destroy();
      traffic().onQueuePairDestroyed();
    }
    if (group != null) {
      requireNonNull(pool).leave(credits);
      group.leave(slot, driver.host.nowNanos());
    }
    driver.destroy(id);
  }

  /**
   * Outgoing transfers and the link's other bytes take turns at going first, so neither starves.
   * Returns whether any loan ended.
   */
  private boolean advanceTransfers() {
    try {
      traffic().advanceReceiver();
      sendsGoFirst = !sendsGoFirst;
      if (sendsGoFirst) {
        wakeHandler(false);
      }
      if (state != State.OPEN) {
        return false;
      }
      boolean loansEnded = traffic().advanceSender(driver.chunkWaiters.mayTake(this));
      if (traffic().needsChunks()) {
        driver.chunkWaiters.add(this);
      }
      if (traffic().awaitsRegistration()) {
        driver.awaitRegistration(this);
      }
      return loansEnded;
    } catch (IOException e) {
      fail(e);
    } catch (RuntimeException e) {
      fail(new IOException(e.toString(), e)); // Such as memory that its owner has freed.
    }
    return false;
  }

  private void wakeHandler(boolean loansEnded) {
    if (state == State.OPEN && handler != null && (blocked ? traffic().mayWrite() : loansEnded)) {
      blocked = false;
      handler.onWritable();
    }
  }

  private void open() {
    if (state == State.CONNECTING && handler != null) {
      state = State.OPEN;
      handler.onOpen();
    }
  }

  private Traffic traffic() {
    return requireNonNull(traffic);
  }
}
