package org.cuttle.rdma;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;

/** One simulated device, with its domains, regions and queues. */
public final class SimulatedDevice implements Verbs.Device {
  final Personality personality;
  final InetAddress address;
  volatile boolean portUp = true;
  int slowness = 1;

  private final SimulatedVerbs verbs;
  private final String name;
  private int nextKey = 1;

  SimulatedDevice(SimulatedVerbs verbs, String name, Personality personality, InetAddress address) {
    this.verbs = verbs;
    this.name = name;
    this.personality = personality;
    this.address = address;
  }

  @SuppressWarnings("restricted")
  static MemorySegment at(long address, long length) {
    return MemorySegment.ofAddress(address).reinterpret(length);
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public String driver() {
    return personality.driver();
  }

  @Override
  public DeviceKind kind() {
    return personality.kind();
  }

  @Override
  public Verbs.Domain openDomain() {
    synchronized (verbs) {
      return verbs.born(new SimDomain());
    }
  }

  public record Piece(long address, int length, int key) {
    static Piece read(long struct) {
      MemorySegment sge = at(struct, Abi.SGE_BYTES);
      return new Piece(
          sge.get(JAVA_LONG, Abi.SGE_ADDRESS),
          sge.get(JAVA_INT, Abi.SGE_LENGTH),
          sge.get(JAVA_INT, Abi.SGE_LKEY));
    }

    MemorySegment bytes() {
      return at(address, length);
    }
  }

  record Completion(
      long id,
      int status,
      int length,
      int immediate,
      int flags,
      SimulatedQueuePair queuePair,
      Runnable reaped) {}

  final class SimDomain implements Verbs.Domain {
    final SimulatedDevice device = SimulatedDevice.this;
    private final Map<Integer, SimRegion> regions = new HashMap<>();
    private final Map<Integer, SimMemoryWindow> memoryWindows = new HashMap<>();

    /** Returns whether a piece's key allows the access. If it does not, that is a violation. */
    boolean check(Piece piece, boolean write) {
      SimRegion region = regions.get(piece.key());
      boolean allowed =
          region != null
              && piece.address() >= region.memory.address()
              && piece.address() + piece.length()
                  <= region.memory.address() + region.memory.byteSize()
              && (region.access != Verbs.Access.READ || !write);
      verbs.require(allowed, "a wrong key for " + piece);
      return allowed;
    }

    @Override
    public int maxCompletions() {
      return 32767;
    }

    @Override
    public int maxSharedReceives() {
      return personality.claimsSharedQueues() ? 16384 : 0;
    }

    @Override
    public int pinnedBytesPerLink() {
      return personality.pinnedBytesPerLink();
    }

    @Override
    public int maxReads() {
      return Math.min(verbs.maxReads, personality.maxReads());
    }

    @Override
    public boolean hasMemoryWindows() {
      return personality.claimsMemoryWindows();
    }

    @Override
    public Verbs.MemoryWindow createMemoryWindow() {
      synchronized (verbs) {
        if (!personality.hasMemoryWindows()) {
          return null;
        }
        SimMemoryWindow memoryWindow = new SimMemoryWindow(this, nextKey++ << 8);
        memoryWindows.put(memoryWindow.firstKey, memoryWindow);
        return verbs.born(memoryWindow);
      }
    }

    /** Returns the memory window that has this key now, if one does. */
    SimMemoryWindow memoryWindowWith(int key) {
      SimMemoryWindow memoryWindow = memoryWindows.get(key & ~0xFF);
      return memoryWindow != null && memoryWindow.shown != null && memoryWindow.shown.key() == key
          ? memoryWindow
          : null;
    }

    void bind(SimulatedQueuePair on, long memoryWindow, Piece range, int key, int access) {
      SimMemoryWindow bound = memoryWindows.get((int) memoryWindow);
      SimRegion region = regions.get(range.key());
      check(range, true);
      verbs.require(
          region.access == Verbs.Access.MEMORY_WINDOWS, "a memory window was bound over a Cluster");
      verbs.require(bound.shown == null && (key & ~0xFF) == bound.firstKey, "a wrong binding");
      verbs.require(bound.notedKey == bound.boundKey, "a memory window was named by an old key");
      bound.boundKey = key;
      bound.shown = new Piece(range.address(), range.length(), key);
      bound.access = access;
      bound.queuePair = on;
      bound.region = region;
    }

    @Override
    public Verbs.Region register(MemorySegment memory, Verbs.Access access) throws IOException {
      synchronized (verbs) {
        if (memory.byteSize() > verbs.lockableBytes) {
          throw new TransportUnavailableException(
              "the locked-memory limit is too low", "Raise it.");
        }
        verbs.require(
            regions.values().stream()
                .noneMatch(
                    each ->
                        each.access == access
                            && each.memory.equals(memory)
                            && access != Verbs.Access.MEMORY_WINDOWS),
            "memory was registered twice");
        verbs.require(
            access != Verbs.Access.MEMORY_WINDOWS || verbs.isOffTheWorkers(),
            "a worker registered bulk memory");
        verbs.lockableBytes -= memory.byteSize();
        SimRegion region = new SimRegion(this, nextKey++, memory, access);
        regions.put(region.localKey, region);
        return verbs.born(region);
      }
    }

    @Override
    public Verbs.CompletionQueue createCompletionQueue(int entries, Verbs.Channel channel) {
      synchronized (verbs) {
        verbs.require(entries <= maxCompletions(), "too large a completion queue");
        return verbs.born(new SimCompletionQueue(entries, channel));
      }
    }

    @Override
    public Verbs.SharedQueue createSharedQueue(int depth) throws IOException {
      synchronized (verbs) {
        verbs.require(depth <= maxSharedReceives(), "too large a shared receive queue");
        if (!personality.hasSharedQueues()) {
          throw new IOException("ibv_create_srq failed: Operation not supported");
        }
        return verbs.born(newReceiveQueue(depth));
      }
    }

    SimReceiveQueue newReceiveQueue(int depth) {
      return new SimReceiveQueue(this, depth);
    }

    @Override
    public void close() {
      synchronized (verbs) {
        verbs.require(regions.isEmpty(), "a domain was closed before its regions");
        verbs.died(this);
      }
    }
  }

  final class SimMemoryWindow implements Verbs.MemoryWindow {
    private final SimDomain domain;
    private final int firstKey;
    Piece shown;
    int boundKey;
    int notedKey;
    int access;
    SimulatedQueuePair queuePair;
    SimRegion region;

    SimMemoryWindow(SimDomain domain, int firstKey) {
      this.domain = domain;
      this.firstKey = firstKey;
    }

    boolean allows(SimulatedQueuePair on, long address, int length, int wanted) {
      return on == queuePair
          && (access & wanted) != 0
          && address >= shown.address()
          && address <= shown.address() + shown.length() - length;
    }

    @Override
    public long pointer() {
      return firstKey;
    }

    @Override
    public void noteKey(int key) {
      synchronized (verbs) {
        notedKey = key;
      }
    }

    @Override
    public int firstKey() {
      return firstKey;
    }

    @Override
    public void destroy() {
      synchronized (verbs) {
        domain.memoryWindows.remove(firstKey);
        verbs.died(this);
      }
    }
  }

  final class SimRegion implements Verbs.Region {
    private final SimDomain domain;
    private final int localKey;
    private final MemorySegment memory;
    private final Verbs.Access access;

    SimRegion(SimDomain domain, int localKey, MemorySegment memory, Verbs.Access access) {
      this.domain = domain;
      this.localKey = localKey;
      this.memory = memory;
      this.access = access;
    }

    @Override
    public long pointer() {
      return localKey;
    }

    @Override
    public int localKey() {
      return localKey;
    }

    @Override
    public void deregister() {
      synchronized (verbs) {
        verbs.require(
            domain.memoryWindows.values().stream()
                .noneMatch(each -> each.shown != null && each.region == this),
            "a region was deregistered under its memory window");
        domain.regions.remove(localKey);
        verbs.lockableBytes += memory.byteSize();
        verbs.died(this);
      }
    }
  }

  final class SimCompletionQueue implements Verbs.CompletionQueue {
    final ArrayDeque<Completion> queued = new ArrayDeque<>();
    private final int entries;
    private final Verbs.Channel channel;
    private boolean armed;

    SimCompletionQueue(int entries, Verbs.Channel channel) {
      this.entries = entries;
      this.channel = channel;
    }

    void add(Completion completion) {
      queued.add(completion);
      verbs.require(queued.size() <= entries, "a completion queue overran");
      if (armed) {
        armed = false;
        channel.wake();
      }
    }

    @Override
    public int poll(Completions into) {
      synchronized (verbs) {
        verbs.advance();
        int count = 0;
        for (; count < Completions.CAPACITY && !queued.isEmpty(); count++) {
          Completion next = queued.remove();
          MemorySegment wc = at(into.address() + (long) count * Abi.WC_BYTES, Abi.WC_BYTES);
          wc.set(JAVA_LONG, Abi.WC_ID, next.id());
          wc.set(JAVA_INT, Abi.WC_STATUS, next.status());
          wc.set(JAVA_INT, Abi.WC_OPCODE, Abi.IBV_WC_RECV);
          wc.set(JAVA_INT, Abi.WC_LENGTH, next.length());
          wc.set(JAVA_INT, Abi.WC_IMMEDIATE, next.immediate());
          wc.set(JAVA_INT, Abi.WC_FLAGS, next.flags());
          wc.set(JAVA_INT, Abi.WC_QP_NUM, next.queuePair().number());
          next.reaped().run();
        }
        return count;
      }
    }

    @Override
    public void arm() {
      synchronized (verbs) {
        armed = true;
      }
    }

    @Override
    public void destroy() {
      verbs.died(this);
    }
  }

  final class SimReceiveQueue implements Verbs.SharedQueue {
    final ArrayDeque<Piece> posted = new ArrayDeque<>();

    /** Posted, or filled and not yet reaped. */
    final Set<Long> owned = new HashSet<>();

    private final SimDomain domain;
    private final int depth;

    SimReceiveQueue(SimDomain domain, int depth) {
      this.domain = domain;
      this.depth = depth;
    }

    @Override
    public void post(ReceiveBatch batch) {
      synchronized (verbs) {
        for (long next = batch.address(); next != 0; ) {
          MemorySegment request = at(next, Abi.RECV_WR_BYTES);
          Piece buffer = Piece.read(request.get(JAVA_LONG, Abi.RECV_WR_SG_LIST));
          domain.check(buffer, true);
          verbs.require(request.get(JAVA_LONG, Abi.RECV_WR_ID) == buffer.address(), "a wrong id");
          verbs.require(owned.add(buffer.address()), "a receive buffer was posted twice");
          buffer.bytes().asSlice(0, 256).fill((byte) 0xEE); // Whoever reads it now reads nonsense.
          posted.add(buffer);
          next = request.get(JAVA_LONG, Abi.RECV_WR_NEXT);
        }
        verbs.require(posted.size() <= depth, "a receive queue overran");
      }
    }

    @Override
    public void destroy() {
      verbs.died(this);
    }
  }
}
