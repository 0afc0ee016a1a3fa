package org.cuttle.rdma.region;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportMemory;
import org.jspecify.annotations.Nullable;

/**
 * Registers a messenger's memory with the devices that it uses, and finds receive buffers for their
 * links. The first device gets the receive Cluster. Further receive buffers for that device, and
 * all those of other devices, come from the messenger's pool. Any thread may call it, and every
 * call may be slow.
 */
public final class Registrations {
  /** Pool memory is taken in multiples of this many buffers, which is one link's on any device. */
  private static final int UNIT_BUFFERS = DeviceRegistration.OWN_BUFFERS;

  public final BackgroundTasks background;
  public final LockedMemory locked;

  private final Verbs verbs;
  private final MemoryManager memory;
  private final int workers;
  private final boolean allowsSharedQueues;
  private final Map<Verbs.Device, DeviceRegistration> devices = new HashMap<>();

  public Registrations(Verbs verbs, TransportContext context, boolean allowsSharedQueues) {
    this.verbs = verbs;
    this.memory = context.memory();
    this.workers = context.workers();
    this.allowsSharedQueues = allowsSharedQueues;
    this.background = new BackgroundTasks(verbs);
    this.locked = new LockedMemory(verbs);
  }

  /** Returns a device's registration, which the caller must release. */
  public synchronized DeviceRegistration acquire(Verbs.Device device, int readBufferBytes)
      throws IOException {
    DeviceRegistration registration = devices.get(device);
    if (registration == null) {
      long leastBytes =
          memory.send().segment().byteSize() + (long) UNIT_BUFFERS * memory.receive().chunkSize();
      if (!devices.isEmpty() && locked.spareBytes() < leastBytes) {
        throw noMoreLinks(device);
      }
      Verbs.Domain domain = device.openDomain();
      try {
        boolean sharesReceives =
            allowsSharedQueues && DeviceRegistration.canMakeSharedQueue(domain);
        MemorySegment receive =
            memory.receive().segment().asSlice((long) workers * readBufferBytes);
        registration =
            new DeviceRegistration(
                device,
                domain,
                sharesReceives,
                memory.send().segment(),
                getsCluster(domain, sharesReceives, receive.byteSize())
                    ? receive
                    : MemorySegment.NULL,
                locked,
                // It gets tasks of its own, because closing it waits for them. One of the
                // messenger's background tasks may close it, and would otherwise wait for itself.
                new BackgroundTasks(verbs));
      } catch (IOException e) {
        domain.close();
        throw e;
      }
      devices.put(device, registration);
    }
    registration.users++;
    return registration;
  }

  public void release(DeviceRegistration registration) {
    synchronized (this) {
      if (--registration.users > 0) {
        return;
      }
      devices.remove(registration.device);
    }
    registration.close();
  }

  /** Returns that many chunks of the receive Cluster, or null if the device cannot have them. */
  public @Nullable Slab takeFromCluster(DeviceRegistration device, int chunks, Runnable onRelease) {
    Cluster cluster = memory.receive();
    Verbs.Region region = device.receiveRegion();
    long[] handles = new long[chunks];
    if (region == null
        || chunks < buffersPerLink(device.sharesReceives)
        || cluster.take((long) chunks * cluster.chunkSize(), handles) < 0) {
      return null;
    }
    return new Slab(
        cluster.view(cluster.base(), Math.toIntExact(cluster.end() - cluster.base())),
        region.localKey(),
        cluster.chunkSize(),
        Arrays.stream(handles).map(cluster::address).toArray(),
        () -> {
          cluster.release(handles, chunks);
          onRelease.run();
        });
  }

  /**
   * Returns about {@code wantedBytes} of buffers, or as many as the two limits allow. Near the lock
   * limit it leaves the other workers their part.
   */
  public synchronized Slab takeFromPool(
      DeviceRegistration device, DriverHost host, long wantedBytes) throws IOException {
    int bufferBytes = memory.receive().chunkSize();
    int unitBytes = UNIT_BUFFERS * bufferBytes;
    long unitCost =
        unitBytes
            + (long) UNIT_BUFFERS
                / buffersPerLink(device.sharesReceives)
                * device.domain.pinnedBytesPerLink();
    long lockableUnits = Math.ceilDiv(locked.spareBytes() / unitCost, workers);
    if (lockableUnits <= 0) {
      throw noMoreLinks(device.device);
    }
    for (int units =
            Math.clamp(
                wantedBytes / unitBytes, 1, (int) Math.min(lockableUnits, Integer.MAX_VALUE));
        units > 0;
        units /= 2) {
      TransportMemory taken = host.allocate(units * unitBytes);
      if (taken != null) {
        return register(device, taken, bufferBytes);
      }
    }
    throw new IOException(
        "the memory limit allows no more links on "
            + device.device.name()
            + ". Raise memoryLimit or receiveMemory.");
  }

  private Slab register(DeviceRegistration device, TransportMemory taken, int bufferBytes)
      throws IOException {
    MemorySegment segment = MemorySegment.ofBuffer(taken.bytes());
    Verbs.Region region;
    try {
      region = device.domain.register(segment, Verbs.Access.WRITE);
    } catch (IOException e) {
      taken.free();
      throw e;
    }
    device.users++;
    long[] addresses = new long[(int) (segment.byteSize() / bufferBytes)];
    Arrays.setAll(addresses, i -> segment.address() + (long) i * bufferBytes);
    Runnable free =
        () -> {
          region.deregister();
          locked.onUnlocked();
          taken.free();
          release(device);
        };
    return new Slab(
        taken.bytes(), region.localKey(), bufferBytes, addresses, () -> background.start(free));
  }

  /**
   * If the Cluster fits in the lock limit but its links' queue pairs would not, smaller slabs carry
   * more links. If it does not fit at all, it is tried, so that the user hears of the setting.
   */
  private boolean getsCluster(Verbs.Domain domain, boolean sharesReceives, long receiveBytes) {
    if (devices.values().stream().anyMatch(each -> each.receiveRegion() != null)) {
      return false;
    }
    long links = receiveBytes / memory.receive().chunkSize() / buffersPerLink(sharesReceives);
    long left = verbs.lockableBytes() - receiveBytes - memory.send().segment().byteSize();
    return left < 0 || left >= links * domain.pinnedBytesPerLink();
  }

  private static IOException noMoreLinks(Verbs.Device device) {
    return new IOException(
        "the locked-memory limit allows no more links on "
            + device.name()
            + ". "
            + LockedMemory.CURE);
  }

  private static int buffersPerLink(boolean sharesReceives) {
    return sharesReceives ? CreditPool.FLOOR : DeviceRegistration.OWN_BUFFERS;
  }
}
