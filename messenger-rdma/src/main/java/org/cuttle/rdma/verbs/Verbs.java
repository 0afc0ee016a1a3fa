package org.cuttle.rdma.verbs;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/**
 * Everything that the transport asks of the verbs stack. Linux implements it, and so does a
 * simulated device in the tests. Each object belongs to one worker unless it says otherwise.
 */
public interface Verbs {
  Channel openChannel() throws IOException;

  /** Returns the machine's devices. It may be slow. */
  List<DeviceInfo> devices();

  /** Returns the local addresses that a supported device serves. It may be slow. */
  default List<InetAddress> usableAddresses() {
    return devices().stream()
        .filter(device -> device.kind() == DeviceKind.SUPPORTED)
        .flatMap(device -> device.addresses().stream())
        .toList();
  }

  /**
   * Returns how much more memory the process may lock, or {@link Long#MAX_VALUE} if there is no
   * limit.
   */
  long lockableBytes();

  /**
   * Starts work that is too slow for a worker. A simulated device runs it on its own clock instead.
   */
  default void runInBackground(Runnable work) {
    Thread.ofPlatform().daemon().name("cuttle-register").start(work);
  }

  record DeviceInfo(String name, DeviceKind kind, List<InetAddress> addresses) {}

  /** Where one worker's connection events arrive, and what it sleeps on. */
  interface Channel {
    Id newId() throws IOException;

    DatagramId newDatagramId() throws IOException;

    @Nullable Event nextEvent();

    /**
     * Waits for an event, an armed completion queue or {@link #wake}. Any one thread may call it.
     */
    void await(long timeoutNanos);

    /** Any thread may call it. */
    void wake();

    /**
     * Returns the descriptors that {@link #await} waits on, or null if it is not that kind of
     * channel.
     */
    default int @Nullable [] descriptors() {
      return null;
    }

    /** Returns whether there has been news, other than completions, since the last call. */
    boolean takeNews();

    void close();
  }

  /**
   * Something that has happened to a connection id. For CONNECT_REQUEST, {@code id} is a new id for
   * the incoming connection, and not the listener's.
   *
   * @param detail what went wrong, in words
   */
  record Event(Kind kind, Id id, String detail, ByteBuffer privateData) {
    public enum Kind {
      ADDRESS_RESOLVED,
      ROUTE_RESOLVED,
      CONNECT_REQUEST,
      ESTABLISHED,
      JOINED,
      REJECTED,
      /** No local device leads to that address. */
      NO_DEVICE,
      DEVICE_REMOVED,
      /**
       * The queue pair is in error, and will take no more buffers from its shared receive queue.
       */
      LAST_RECEIVE_REACHED,
      /**
       * The queue pair's completion queue, its shared receive queue or its whole device has failed.
       */
      QUEUES_FAILED,
      FAILED
    }
  }

  /** A listener, or one end of a connection. */
  interface Id {
    void setTrafficClass(int trafficClass) throws IOException;

    /** Has a lost packet sent again after at most this long, if the kernel allows it to be set. */
    void setAckTimeout(long nanos);

    /** Returns false if no device has that address. */
    boolean bind(InetSocketAddress address) throws IOException;

    void listen(int backlog) throws IOException;

    /** Returns false if no device can lead there. Otherwise an event follows. */
    boolean resolveAddress(@Nullable InetAddress source, InetSocketAddress remote)
        throws IOException;

    void resolveRoute() throws IOException;

    /** Returns the device, once there is one. Equal devices are one device. */
    @Nullable Device device();

    /** Returns whether its device's port can carry traffic. Ask once it has a device. */
    boolean isPortUp() throws IOException;

    InetSocketAddress localAddress();

    InetSocketAddress remoteAddress();

    /** With no {@code srq} it has a receive queue of its own, of {@code receiveDepth}. */
    QueuePair createQueuePair(
        Domain domain, CompletionQueue cq, @Nullable SharedQueue srq, int depth, int receiveDepth)
        throws IOException;

    /** Connects, to make and to serve up to {@code reads} Reads at a time. */
    void connect(ByteBuffer privateData, int reads) throws IOException;

    void accept(ByteBuffer privateData, int reads) throws IOException;

    void reject(ByteBuffer privateData);

    void disconnect();

    /** Moves its events to another channel. Nobody may be reading the one that it leaves. */
    void migrate(Channel channel) throws IOException;

    /** Its queue pair must have been destroyed. */
    void destroy();
  }

  /** One member of a multicast group. It is bound, given its queue pair, and then joined. */
  interface DatagramId extends Id {
    /** Returns the most bytes that a datagram can carry on its port. */
    int mtu() throws IOException;

    DatagramPair createDatagramPair(
        Domain domain,
        CompletionQueue sends,
        int sendDepth,
        CompletionQueue receives,
        int receiveDepth)
        throws IOException;

    /** JOINED follows, or a failure. */
    void join(InetSocketAddress group) throws IOException;

    void leave(InetSocketAddress group);
  }

  interface DatagramPair {
    /** Returns how many requests the device took. */
    int post(SendBatch batch);

    void postReceives(ReceiveBatch batch) throws IOException;

    /** Ask once the group is joined. */
    Destination groupDestination();

    /** Returns the way to a datagram's sender. Ask before its buffer is posted again. */
    Destination destinationOf(Completions arrivals, int index);

    /** Its destinations must have been closed. */
    void destroy();
  }

  /** Where a datagram goes: an address handle, and a queue pair there. */
  interface Destination extends Endpoint.Route {
    long handle() throws IOException;

    int queuePair();

    int queueKey();
  }

  /** One RDMA device. Any thread may call it. */
  interface Device {
    String name();

    /** Returns the name of the kernel's driver for its card. It is empty if there is no card. */
    default String driver() {
      return "";
    }

    /**
     * Returns whether it holds a peer to a memory window's bounds, and not only to the
     * registration's.
     */
    default boolean confinesMemoryWindows() {
      return true;
    }

    DeviceKind kind();

    Domain openDomain() throws IOException;
  }

  /** A protection domain. Any thread may call it. */
  interface Domain {
    int maxCompletions();

    /**
     * Returns the depth that it claims for a shared receive queue, or 0 if it claims none. Not
     * every such claim is true.
     */
    int maxSharedReceives();

    /**
     * Returns about how much memory the device locks for a link's queue pair and its completions.
     */
    int pinnedBytesPerLink();

    /** Returns how many Reads a queue pair can both make and serve at a time. */
    int maxReads();

    /** Returns whether it claims to have type 2 memory windows. Not every such claim is true. */
    boolean hasMemoryWindows();

    /**
     * Registers memory, which no peer can reach but through a memory window. The region keeps it
     * alive.
     */
    Region register(MemorySegment memory, Access access) throws IOException;

    /** Returns a type 2 memory window, or null if the device has none, or none left. */
    @Nullable MemoryWindow createMemoryWindow();

    /** Makes a queue that wakes {@code channel}, or that is only ever polled. */
    CompletionQueue createCompletionQueue(int entries, @Nullable Channel channel)
        throws IOException;

    SharedQueue createSharedQueue(int depth) throws IOException;

    void close();
  }

  /** What the device may do with a region. Each value also allows what the earlier values allow. */
  enum Access {
    READ,
    WRITE,
    MEMORY_WINDOWS
  }

  interface MemoryWindow {
    long pointer();

    int firstKey();

    /**
     * Notes the key of a binding that has been posted. A provider names the memory window by that
     * key in the next binding.
     */
    void noteKey(int key);

    /** Ends all access through it before it returns. */
    void destroy();
  }

  interface Region {
    long pointer();

    int localKey();

    void deregister();
  }

  interface CompletionQueue {
    /** Returns how many completions it put in {@code into}. */
    int poll(Completions into) throws IOException;

    /** Makes the next completion, but none that is already queued, end the channel's wait. */
    void arm() throws IOException;

    void destroy();
  }

  interface SharedQueue {
    void post(ReceiveBatch batch) throws IOException;

    /** Buffers that are still posted get no completion. */
    void destroy();
  }

  interface QueuePair {
    int number();

    /** Returns what the device granted, which may be less than was asked for, or 0. */
    int maxInlineBytes();

    /** Only a queue pair with no shared receive queue takes these. */
    void postReceives(ReceiveBatch batch) throws IOException;

    /**
     * Rings the doorbell once. Returns how many requests the device took, counted from the first.
     */
    int post(SendBatch batch);

    /**
     * Flushes all work. With a shared receive queue, LAST_RECEIVE_REACHED follows on most devices.
     */
    void moveToError();

    void destroy();
  }
}
