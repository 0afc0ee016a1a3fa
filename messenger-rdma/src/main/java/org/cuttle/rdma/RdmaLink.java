package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.credit.Credits;
import org.cuttle.rdma.queue.SendRing;
import org.cuttle.rdma.transfer.Traffic;
import org.cuttle.rdma.transfer.Transmitter;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * One queue pair, from address resolution until the device has let go of it. Only its worker may
 * use it.
 */
final class RdmaLink implements Link, RdmaDriver.EventHandler {
  /** How long a teardown waits for the flush, on a device that never reports its end. */
  private static final long DRAIN_NANOS = 2_000_000_000;

  private enum State {
    RESOLVING,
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
  private @Nullable DeviceQueues device;
  private int slot;
  private @Nullable Credits credits;
  private Verbs.@Nullable QueuePair queuePair;
  private @Nullable Traffic traffic;
  private int queuePairNumber = -1;

  private boolean blocked;
  private boolean lastReceiveReached;
  private long drainByNanos;
  private long completionMark;

  // Its places in the driver's lists.
  boolean touched;
  boolean awaitingChunks;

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
  public InetSocketAddress remoteAddress() {
    return remote;
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    blocked = true;
    if (state != State.OPEN) {
      return;
    }
    if (driver.isReceiving()) {
      driver.touch(this); // A send would grant buffers that are not yet posted again.
      return;
    }
    Transmitter transmitter = traffic().transmitter;
    transmitter.review();
    transmitter.write(pieces, driver.chunkWaiters.mayTake(this));
    blocked = pieces.count() > 0;
    if (transmitter.stalls.has(Counter.STOPS_NO_CHUNKS)) {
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
    drainByNanos = driver.host.nowNanos() + DRAIN_NANOS;
    if (queuePair != null) {
      id.disconnect();
      queuePair.moveToError();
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
            RdmaTransport.checkPort(id, requireNonNull(id.device()));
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
        case DEVICE_REMOVED, FAILED, CONNECT_REQUEST, JOINED ->
            fail(new IOException(event.detail()));
      }
    } catch (IOException e) {
      fail(e);
    }
  }

  /** Joins its device's queues, to wait there for its floor of credits. */
  void enlist() throws IOException {
    DeviceQueues queues = driver.queuesOf(id);
    slot = queues.enlist(this);
    device = queues;
    state = State.AWAITING_FLOOR;
  }

  /**
   * Makes the queue pair and connects it. Returns false while the floor is still being recalled.
   */
  boolean tryToConnect() {
    if (state != State.AWAITING_FLOOR) {
      return true;
    }
    DeviceQueues queues = requireNonNull(device);
    credits = queues.credits.admit(() -> driver.touch(this));
    if (credits == null) {
      return false;
    }
    try {
      queuePair = queues.createQueuePair(id);
      queuePairNumber = queuePair.number();
      traffic = new Traffic(queues.context, queuePair, credits, slot, requireNonNull(handler));
      state = State.CONNECTING;
      ConnectParameters offer = traffic.parameters(workerHint, request);
      if (request == null) {
        id.connect(offer.encode(), offer.reads());
      } else {
        traffic.agree(request);
        id.accept(offer.encode(), offer.reads());
      }
    } catch (IOException e) {
      if (request != null) {
        id.reject(ConnectParameters.encodeRefusal(String.valueOf(e.getMessage())));
      }
      fail(e);
    }
    return true;
  }

  void onReceive(int immediate, int offset, int length) {
    if (request != null) {
      open(); // The first send can overtake the event.
    }
    if (state != State.OPEN) {
      return;
    }
    driver.touch(this);
    try {
      traffic().onReceive(immediate, driver.receiveView, offset, length);
    } catch (ProtocolException e) {
      fail(e);
    } catch (RuntimeException e) {
      fail(new IOException(e.toString(), e)); // Or the other links' completions would be lost.
    }
  }

  /** Returns the ring that the request was in. */
  SendRing onSendCompleted(long requestId) {
    driver.touch(this);
    traffic().queue.ring.onCompleted(requestId);
    return traffic().queue.ring;
  }

  /** Credits or slots may have come back, or a transfer may have moved on. */
  void resume() {
    try {
      if (state == State.OPEN) {
        traffic().advanceReceiver();
      }
    } catch (IOException e) {
      fail(e);
    }
    if (blocked && state == State.OPEN && handler != null && traffic().transmitter.review()) {
      blocked = false;
      handler.onWritable();
    }
  }

  void onChunksFree() {
    traffic().transmitter.stalls.clearIf(true, Counter.STOPS_NO_CHUNKS);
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
    completionMark = device == null ? 0 : device.mark();
    return queuePair == null
        || (lastReceiveReached && traffic().queue.ring.isIdle())
        || nowNanos >= drainByNanos;
  }

  /** Returns whether the completions that were queued at {@link #isDrained} have been handled. */
  boolean mayBeDestroyed() {
    return queuePair == null || requireNonNull(device).hasPassed(completionMark);
  }

  void destroy() {
    state = State.DESTROYED;
    if (queuePair != null) {
      queuePair.destroy();
      traffic().onQueuePairDestroyed();
    }
    if (device != null) {
      device.leave(slot, credits);
    }
    driver.destroy(id);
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
