package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.verbs.Verbs.Event;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_event_channel}, and the completion channels that wake the same worker. */
final class LinuxChannel implements Verbs.Channel {
  private static final long CONNECTION_EVENTS = 2;
  private static final ByteBuffer NO_DATA = ByteBuffer.allocate(0);

  final long pointer;
  final Poller poller;

  /**
   * Counts the waits that a completion channel ended, after which its queue must be armed again.
   */
  final AtomicInteger completionWakes = new AtomicInteger();

  private final Libraries libs;
  private final Map<Long, LinuxId> ids = new HashMap<>();
  private final Queue<Event> deviceEvents = new ConcurrentLinkedQueue<>();
  private final AtomicBoolean news = new AtomicBoolean();
  private final MemorySegment eventOut = Arena.ofAuto().allocate(JAVA_LONG);

  private LinuxChannel(Libraries libs, long pointer, Poller poller) {
    this.libs = libs;
    this.pointer = pointer;
    this.poller = poller;
  }

  static LinuxChannel wrap(Libraries libs, long pointer) throws IOException {
    try {
      int fd = Libraries.intAt(pointer + Abi.EVENT_CHANNEL_FD);
      return new LinuxChannel(libs, pointer, new Poller(libs, fd));
    } catch (IOException e) {
      libs.cm.rdma_destroy_event_channel(pointer);
      throw e;
    }
  }

  @Override
  public Verbs.Id newId() throws IOException {
    return LinuxId.create(libs, this, Abi.RDMA_PS_TCP);
  }

  @Override
  public Verbs.DatagramId newDatagramId() throws IOException {
    return LinuxId.create(libs, this, Abi.RDMA_PS_UDP);
  }

  @Override
  public @Nullable Event nextEvent() {
    Event fromDevice = deviceEvents.poll();
    if (fromDevice != null) {
      return fromDevice;
    }
    while (libs.cm.rdma_get_cm_event(pointer, eventOut.address()) == 0) {
      long raw = eventOut.get(JAVA_LONG, 0);
      Event event = decode(raw);
      libs.cm.rdma_ack_cm_event(raw);
      if (event != null) {
        return event;
      }
    }
    return null;
  }

  @Override
  public void await(long timeoutNanos) {
    long readable = poller.await(timeoutNanos);
    if ((readable & CONNECTION_EVENTS) != 0) {
      news.set(true);
    }
    if (readable > (CONNECTION_EVENTS | 1)) {
      completionWakes.incrementAndGet();
    }
  }

  @Override
  public void wake() {
    poller.wake();
  }

  @Override
  public int[] descriptors() {
    return poller.descriptors();
  }

  @Override
  public boolean takeNews() {
    return news.get() && news.getAndSet(false);
  }

  @Override
  public void close() {
    poller.close();
    libs.cm.rdma_destroy_event_channel(pointer);
  }

  void add(LinuxId id) {
    ids.put(id.pointer, id);
  }

  void remove(LinuxId id) {
    ids.remove(id.pointer);
  }

  /** Called on the thread that reads the device's events. */
  void raise(Event.Kind kind, LinuxId id, String detail) {
    deviceEvents.add(new Event(kind, id, detail, NO_DATA));
    news.set(true);
    wake();
  }

  private @Nullable Event decode(long raw) {
    int type = Libraries.intAt(raw + Abi.CM_EVENT_TYPE);
    int status = Libraries.intAt(raw + Abi.CM_EVENT_STATUS);
    long idPointer = Libraries.pointerAt(raw + Abi.CM_EVENT_ID);
    LinuxId id =
        type == Abi.RDMA_CM_EVENT_CONNECT_REQUEST
            ? LinuxId.adopt(libs, this, idPointer)
            : ids.get(idPointer);
    if (id == null || type == Abi.RDMA_CM_EVENT_TIMEWAIT_EXIT) {
      return null;
    }
    if (type == Abi.RDMA_CM_EVENT_MULTICAST_JOIN) {
      id.joinParameters =
          MemorySegment.ofArray(
              Libraries.bytesAt(raw + Abi.CM_EVENT_UD, Abi.UD_BYTES).toArray(JAVA_BYTE));
      return new Event(Event.Kind.JOINED, id, "", NO_DATA);
    }
    Event.Kind kind =
        switch (type) {
          case Abi.RDMA_CM_EVENT_ADDR_RESOLVED -> Event.Kind.ADDRESS_RESOLVED;
          case Abi.RDMA_CM_EVENT_ROUTE_RESOLVED -> Event.Kind.ROUTE_RESOLVED;
          case Abi.RDMA_CM_EVENT_CONNECT_REQUEST -> Event.Kind.CONNECT_REQUEST;
          case Abi.RDMA_CM_EVENT_ESTABLISHED -> Event.Kind.ESTABLISHED;
          case Abi.RDMA_CM_EVENT_REJECTED -> Event.Kind.REJECTED;
          case Abi.RDMA_CM_EVENT_DEVICE_REMOVAL -> Event.Kind.DEVICE_REMOVED;
          case Abi.RDMA_CM_EVENT_ADDR_ERROR ->
              status == -Abi.ENODEV ? Event.Kind.NO_DEVICE : Event.Kind.FAILED;
          default -> Event.Kind.FAILED;
        };
    return new Event(kind, id, describe(type, status), privateData(raw + Abi.CM_EVENT_CONN));
  }

  private String describe(int type, int status) {
    return switch (type) {
      case Abi.RDMA_CM_EVENT_DISCONNECTED -> "the peer closed the link";
      case Abi.RDMA_CM_EVENT_DEVICE_REMOVAL -> "the RDMA device was removed";
      case Abi.RDMA_CM_EVENT_ADDR_CHANGE -> "the RDMA device's address changed";
      case Abi.RDMA_CM_EVENT_REJECTED -> describeRejection(status);
      default ->
          libs.cm.rdma_event_str(type) + (status < 0 ? ": " + libs.libc.strerror(-status) : "");
    };
  }

  /**
   * The reasons are those of InfiniBand's REJ message. 8 means that nobody listens, and 28 that the
   * program said no.
   */
  private static String describeRejection(int reason) {
    return switch (reason) {
      case 8, 28 -> "Connection refused";
      case 1, 3, 27 -> "the peer's device is out of resources (reason " + reason + ")";
      case 4 -> "the peer gave up waiting for this end (reason 4)";
      case 10 -> "the peer still has an old link with this queue pair's number (reason 10)";
      case 12 -> "the peer's device does not have the address that was dialled (reason 12)";
      case 26 -> "the two devices' MTUs do not agree (reason 26)";
      default -> "the peer's connection manager refused, for reason " + reason;
    };
  }

  private static ByteBuffer privateData(long parameters) {
    long data = Libraries.pointerAt(parameters + Abi.CONN_PRIVATE_DATA);
    int length = Libraries.bytesAt(parameters + Abi.CONN_PRIVATE_DATA_LENGTH, 1).get(JAVA_BYTE, 0);
    return data == 0
        ? NO_DATA
        : ByteBuffer.wrap(Libraries.bytesAt(data, length & 0xFF).toArray(JAVA_BYTE));
  }
}
