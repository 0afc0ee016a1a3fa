package org.cuttle.bench.engine;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.netty.channel.Channel;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import jdk.jfr.Event;
import org.agrona.collections.LongArrayQueue;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * A stand-in for the RDMA verbs stack, with which one worker sends to itself, so that a benchmark
 * measures only Cuttle's own cost. Each post and each poll makes one empty native call, and a send
 * is copied into the next receive buffer at once. An RDMA Read or Write moves nothing, since a real
 * device would do that work. It checks nothing.
 */
@SuppressWarnings("restricted")
final class NullDevice
    implements Verbs,
        Verbs.Channel,
        Verbs.Device,
        Verbs.Domain,
        Verbs.Region,
        Verbs.MemoryWindow,
        Verbs.CompletionQueue,
        Verbs.SharedQueue {
  private static final int MAX_COMPLETIONS = 1 << 16;
  private static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);
  private static final MethodHandle ABS =
      Linker.nativeLinker()
          .downcallHandle(
              Linker.nativeLinker().defaultLookup().findOrThrow("abs"),
              FunctionDescriptor.of(JAVA_INT, JAVA_INT));

  private final Queue<Event> events = new ArrayDeque<>();
  private final LongArrayQueue receiveBuffers = new LongArrayQueue(0);
  private final MemorySegment completions =
      Arena.ofAuto().allocate((long) MAX_COMPLETIONS * Abi.WC_BYTES);
  private long completed;
  private long polled;
  private int lastNumber;

  static int emptyNativeCall(int argument) {
    try {
      return (int) ABS.invokeExact(argument);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public int poll(Completions into) {
    int count = emptyNativeCall((int) Math.min(completed - polled, Completions.CAPACITY));
    for (long i = 0; i < count; i++) {
      MemorySegment.copy(
          completions, placeOf(polled++), MEMORY, into.address() + i * Abi.WC_BYTES, Abi.WC_BYTES);
    }
    return count;
  }

  @Override
  public void post(ReceiveBatch batch) {
    for (int i = 0, count = emptyNativeCall(batch.count()); i < count; i++) {
      receiveBuffers.addLong(batch.id(i));
    }
  }

  @Override
  public Channel openChannel() {
    return this;
  }

  @Override
  public List<DeviceInfo> devices() {
    return List.of();
  }

  @Override
  public long lockableBytes() {
    return Long.MAX_VALUE;
  }

  @Override
  public DeviceKind kind() {
    return DeviceKind.SUPPORTED;
  }

  @Override
  public int pinnedBytesPerLink() {
    return 0;
  }

  @Override
  public Id newId() {
    return new End();
  }

  @Override
  public DatagramId newDatagramId() {
    throw new UnsupportedOperationException();
  }

  @Override
  public @Nullable Event nextEvent() {
    return events.poll();
  }

  @Override
  public void await(long timeoutNanos) {}

  @Override
  public void wake() {}

  @Override
  public boolean takeNews() {
    return !events.isEmpty();
  }

  @Override
  public String name() {
    return "null";
  }

  @Override
  public Domain openDomain() {
    return this;
  }

  @Override
  public int maxCompletions() {
    return MAX_COMPLETIONS;
  }

  @Override
  public int maxSharedReceives() {
    return MAX_COMPLETIONS;
  }

  @Override
  public int maxReads() {
    return 16;
  }

  @Override
  public boolean hasMemoryWindows() {
    return true;
  }

  @Override
  public int firstKey() {
    return 0;
  }

  @Override
  public void noteKey(int key) {}

  @Override
  public Region register(MemorySegment memory, Access access) {
    return this;
  }

  @Override
  public MemoryWindow createMemoryWindow() {
    return this;
  }

  @Override
  public CompletionQueue createCompletionQueue(int entries, @Nullable Channel channel) {
    return this;
  }

  @Override
  public SharedQueue createSharedQueue(int depth) {
    return this;
  }

  @Override
  public long pointer() {
    return 0;
  }

  @Override
  public int localKey() {
    return 0;
  }

  @Override
  public void arm() {}

  @Override
  public void deregister() {}

  @Override
  public void destroy() {}

  @Override
  public void close() {}

  private void complete(long id, int queuePair, int length, int immediate, int flags) {
    long at = placeOf(completed++);
    completions.set(JAVA_LONG_UNALIGNED, at + Abi.WC_ID, id);
    completions.set(JAVA_INT_UNALIGNED, at + Abi.WC_OPCODE, Abi.IBV_WC_RECV);
    completions.set(JAVA_INT_UNALIGNED, at + Abi.WC_FLAGS, flags);
    completions.set(JAVA_INT_UNALIGNED, at + Abi.WC_QP_NUM, queuePair);
    completions.set(JAVA_INT_UNALIGNED, at + Abi.WC_LENGTH, length);
    completions.set(JAVA_INT_UNALIGNED, at + Abi.WC_IMMEDIATE, immediate);
  }

  private static long placeOf(long completion) {
    return (completion & (MAX_COMPLETIONS - 1)) * Abi.WC_BYTES;
  }

  private static int intAt(long address) {
    return MEMORY.get(JAVA_INT_UNALIGNED, address);
  }

  private static long longAt(long address) {
    return MEMORY.get(JAVA_LONG_UNALIGNED, address);
  }

  private final class End implements Id, QueuePair {
    private final int number = ++lastNumber;
    private End peer = this;
    private boolean failed;

    @Override
    public int post(SendBatch batch) {
      for (long request = batch.address();
          request != 0;
          request = longAt(request + Abi.SEND_WR_NEXT)) {
        int opcode = intAt(request + Abi.SEND_WR_OPCODE);
        if ((opcode == Abi.IBV_WR_SEND_WITH_IMM || opcode == Abi.IBV_WR_SEND_WITH_INV)
            && !peer.failed) {
          deliver(
              request,
              opcode == Abi.IBV_WR_SEND_WITH_INV ? Abi.IBV_WC_WITH_INV : Abi.IBV_WC_WITH_IMM);
        }
        if ((intAt(request + Abi.SEND_WR_FLAGS) & Abi.IBV_SEND_SIGNALED) != 0) {
          complete(longAt(request + Abi.SEND_WR_ID), number, 0, 0, 0);
        }
      }
      return emptyNativeCall(batch.count());
    }

    @Override
    public boolean resolveAddress(@Nullable InetAddress source, InetSocketAddress remote) {
      raise(Event.Kind.ADDRESS_RESOLVED, ByteBuffer.allocate(0));
      return true;
    }

    @Override
    public void resolveRoute() {
      raise(Event.Kind.ROUTE_RESOLVED, ByteBuffer.allocate(0));
    }

    @Override
    public void connect(ByteBuffer privateData, int reads) {
      peer = new End();
      peer.peer = this;
      peer.raise(Event.Kind.CONNECT_REQUEST, privateData);
    }

    @Override
    public void accept(ByteBuffer privateData, int reads) {
      raise(Event.Kind.ESTABLISHED, privateData);
      peer.raise(Event.Kind.ESTABLISHED, privateData);
    }

    @Override
    public void reject(ByteBuffer privateData) {
      peer.raise(Event.Kind.REJECTED, privateData);
    }

    @Override
    public void moveToError() {
      failed = true;
      raise(Event.Kind.LAST_RECEIVE_REACHED, ByteBuffer.allocate(0));
    }

    @Override
    public boolean bind(InetSocketAddress address) {
      return true;
    }

    @Override
    public Device device() {
      return NullDevice.this;
    }

    @Override
    public boolean isPortUp() {
      return true;
    }

    @Override
    public InetSocketAddress localAddress() {
      return new InetSocketAddress(InetAddress.getLoopbackAddress(), number);
    }

    @Override
    public InetSocketAddress remoteAddress() {
      return peer.localAddress();
    }

    @Override
    public QueuePair createQueuePair(
        Domain domain, CompletionQueue cq, @Nullable SharedQueue srq, int depth, int receiveDepth) {
      return this;
    }

    @Override
    public void postReceives(ReceiveBatch batch) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void setAckTimeout(long nanos) {}

    @Override
    public int number() {
      return number;
    }

    @Override
    public int maxInlineBytes() {
      return 192;
    }

    @Override
    public void setTrafficClass(int trafficClass) {}

    @Override
    public void listen(int backlog) {}

    @Override
    public void disconnect() {}

    @Override
    public void migrate(Channel channel) {}

    @Override
    public void destroy() {}

    private void deliver(long request, int flags) {
      long buffer = receiveBuffers.pollLong();
      long piece = longAt(request + Abi.SEND_WR_SG_LIST);
      int length = 0;
      for (int left = intAt(request + Abi.SEND_WR_NUM_SGE);
          left > 0;
          left--, piece += Abi.SGE_BYTES) {
        int bytes = intAt(piece + Abi.SGE_LENGTH);
        MemorySegment.copy(MEMORY, longAt(piece + Abi.SGE_ADDRESS), MEMORY, buffer + length, bytes);
        length += bytes;
      }
      complete(buffer, peer.number, length, intAt(request + Abi.SEND_WR_IMMEDIATE), flags);
    }

    private void raise(Event.Kind kind, ByteBuffer privateData) {
      events.add(new Event(kind, this, kind.name(), privateData));
    }
  }
}
