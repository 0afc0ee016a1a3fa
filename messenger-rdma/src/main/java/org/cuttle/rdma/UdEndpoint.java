package org.cuttle.rdma;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * A member of a multicast group, on an unreliable-datagram (UD) queue pair. Senders of datagrams
 * need no credits, so they could use up receive buffers that were promised to links. An endpoint
 * therefore has a queue pair, completion queues and buffers of its own. Only its worker may use it.
 */
final class UdEndpoint implements Endpoint, RdmaDriver.EventHandler {
  private static final int RECEIVES = 128;
  private static final int SENDS = 32;

  /** How long leaving waits for the last datagrams to go. */
  private static final long LINGER_NANOS = 50_000_000;

  private final RdmaDriver driver;
  private final Handler handler;
  private final Verbs.DatagramId id;

  /** What has been made, newest first. */
  private final ArrayDeque<Runnable> undo = new ArrayDeque<>();

  private final Completions arrivals = new Completions();
  private final Completions departures = new Completions();
  private final ByteBuffer[] sendSlots = new ByteBuffer[SENDS];
  private final int mtu;
  private final int stride;
  private final ByteBuffer memory;
  private final long base;
  private final int key;
  private final Verbs.CompletionQueue receiveQueue;
  private final Verbs.CompletionQueue sendQueue;
  private final Verbs.DatagramPair queuePair;
  private final ReceiveBatch receives;
  private Verbs.@Nullable Destination group;
  private long posted;
  private long completed;
  private int polledEarly;
  private int arriving;
  private boolean left;

  @SuppressWarnings("NullAway") // The driver stores this reference, and uses it only later.
  UdEndpoint(RdmaDriver driver, InetSocketAddress address, InetAddress source, Handler handler)
      throws IOException {
    this.driver = driver;
    this.handler = handler;
    this.id = driver.channel.newDatagramId();
    undo.push(() -> driver.destroy(id));
    try {
      Verbs.Device device = id.bind(new InetSocketAddress(source, 0)) ? id.device() : null;
      if (device == null) {
        throw driver.transport.noDeviceFor(source);
      }
      RdmaTransport.checkDevice(id, device);
      if (driver.transport.context.trafficClass() != 0) {
        id.setTrafficClass(driver.transport.context.trafficClass());
      }
      Verbs.Domain domain = device.openDomain();
      undo.push(domain::close);
      this.mtu = id.mtu();
      this.stride = Abi.GRH_BYTES + mtu;
      this.memory = ByteBuffer.allocateDirect((RECEIVES + SENDS) * stride).order(LITTLE_ENDIAN);
      this.base = MemorySegment.ofBuffer(memory).address();
      Arrays.setAll(
          sendSlots, i -> memory.slice((RECEIVES + i) * stride, mtu).order(LITTLE_ENDIAN));
      Verbs.Region region = domain.register(MemorySegment.ofBuffer(memory), Verbs.Access.WRITE);
      undo.push(region::deregister);
      this.key = region.localKey();
      this.receives = new ReceiveBatch(stride, key);
      this.receiveQueue = domain.createCompletionQueue(RECEIVES, driver.channel);
      undo.push(receiveQueue::destroy);
      this.sendQueue = domain.createCompletionQueue(SENDS, null);
      undo.push(sendQueue::destroy);
      this.queuePair = id.createDatagramPair(domain, sendQueue, SENDS, receiveQueue, RECEIVES);
      undo.push(queuePair::destroy);
      for (int i = 0; i < RECEIVES; i++) {
        receives.add(base + (long) i * stride);
        if (receives.count() == ReceiveBatch.CAPACITY) {
          repost();
        }
      }
      id.join(address);
      undo.push(() -> id.leave(address));
    } catch (IOException e) {
      undo.forEach(Runnable::run);
      throw e;
    }
    driver.route(id, this);
  }

  @Override
  public void onEvent(Verbs.Event event) {
    if (event.kind() == Verbs.Event.Kind.JOINED) {
      group = queuePair.groupDestination();
      undo.push(group::close);
      handler.onJoined(mtu);
    } else {
      handler.onFailure(new IOException(event.detail()));
    }
  }

  boolean hasLeft() {
    return left;
  }

  int poll() {
    if (left || group == null) {
      return 0;
    }
    try {
      int count = polledEarly > 0 ? polledEarly : receiveQueue.poll(arrivals);
      polledEarly = 0;
      for (arriving = 0; arriving < count && !left; arriving++) {
        receive();
      }
      if (count > 0 && !left) {
        repost();
      }
      return count;
    } catch (IOException e) {
      handler.onFailure(e);
      return 1;
    }
  }

  /** Arms the queue and then polls once more. Returns whether the worker may sleep. */
  boolean prepareToSleep() {
    try {
      if (polledEarly == 0 && !left && group != null) {
        receiveQueue.arm();
        polledEarly = receiveQueue.poll(arrivals);
      }
    } catch (IOException deviceIsGone) {
      return true; // Its removal is an event, which wakes the worker.
    }
    return polledEarly == 0;
  }

  @Override
  public @Nullable ByteBuffer claim() throws IOException {
    if (posted - completed >= SENDS / 2) {
      reap();
    }
    return posted - completed == SENDS ? null : sendSlots[(int) (posted % SENDS)].clear();
  }

  @Override
  public boolean send(@Nullable Route to, int length) throws IOException {
    SendBatch batch = driver.batch;
    try {
      batch.add(posted, Abi.IBV_WR_SEND);
      batch.addFlag(Abi.IBV_SEND_SIGNALED);
      batch.addPiece(base + (RECEIVES + posted % SENDS) * stride, length, key);
      batch.setDestination(to == null ? requireNonNull(group) : (Verbs.Destination) to);
      if (queuePair.post(batch) == 0) {
        throw new IOException("the RDMA device refused a datagram");
      }
    } finally {
      batch.clear();
    }
    posted++;
    return true;
  }

  @Override
  public Route routeToSender() {
    return queuePair.destinationOf(arrivals, arriving);
  }

  @Override
  public void leave() {
    left = true;
    try {
      for (long start = System.nanoTime();
          completed < posted && System.nanoTime() - start < LINGER_NANOS; ) {
        reap();
      }
    } catch (IOException nothingMoreWillGo) {
      // Datagrams may be lost.
    }
    undo.forEach(Runnable::run);
  }

  private void receive() throws IOException {
    if (arrivals.status(arriving) != Abi.IBV_WC_SUCCESS) {
      throw new IOException(arrivals.describeFailure(arriving));
    }
    long buffer = arrivals.id(arriving);
    receives.add(buffer);
    handler.onDatagram(
        memory,
        (int) (buffer - base) + Abi.GRH_BYTES,
        Math.max(0, arrivals.length(arriving) - Abi.GRH_BYTES));
  }

  private void repost() throws IOException {
    try {
      queuePair.postReceives(receives);
    } finally {
      receives.clear();
    }
  }

  private void reap() throws IOException {
    int count = sendQueue.poll(departures);
    completed += count;
    for (int i = 0; i < count; i++) {
      if (departures.status(i) != Abi.IBV_WC_SUCCESS) {
        throw new IOException(departures.describeFailure(i));
      }
    }
  }
}
