package org.cuttle.rdma.region;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * One device's registrations of bulk memory. Each region is registered in the background when it is
 * first needed, as far as the locked-memory limit allows, and stays registered until the region
 * ends. Any thread may call it.
 */
public final class RegistrationCache {
  /** A larger region takes so long to register that its data is copied meanwhile. */
  private static final long MAX_AWAITED_BYTES = 128L << 20;

  private final Verbs.Domain domain;
  private final LockedMemory locked;
  private final BackgroundTasks background;
  private final CopyLog copies;
  private final Set<BulkRegion> underWay = ConcurrentHashMap.newKeySet();
  private final Map<BulkRegion, Verbs.Region> registered = new ConcurrentHashMap<>();

  /** A region of this size was refused. That holds until the messenger unlocks some memory. */
  private record Refusal(long bytes, long unlocks) {}

  private volatile Refusal refusal = new Refusal(Long.MAX_VALUE, 0);

  RegistrationCache(
      Verbs.Domain domain, LockedMemory locked, BackgroundTasks background, CopyLog copies) {
    this.domain = domain;
    this.locked = locked;
    this.background = background;
    this.copies = copies;
  }

  /** Returns the registration, if there is one now, and then takes a reference to the region. */
  public Verbs.@Nullable Region acquire(BulkRegion region) {
    Verbs.Region found = registered.get(region);
    return found != null && region.tryRetain() ? found : null;
  }

  /**
   * Starts to register a region, unless that is done or hopeless. Returns whether to wait and ask
   * again.
   */
  public boolean prepare(BulkRegion region) {
    long bytes = region.memory().byteSize();
    Refusal last = refusal;
    if ((bytes < last.bytes() || locked.unlocks() != last.unlocks())
        && !registered.containsKey(region)
        && region.tryRetain()) {
      if (underWay.add(region)) {
        background.start(() -> register(region));
      } else {
        region.release();
      }
    }
    return bytes <= MAX_AWAITED_BYTES && underWay.contains(region);
  }

  /** Every queue pair must have been destroyed. */
  void close() {
    if (!underWay.isEmpty()) {
      background.finish();
    }
    List.copyOf(registered.keySet()).forEach(this::deregister);
  }

  /** Takes over a reference to the region. */
  private void register(BulkRegion region) {
    long unlocks = locked.unlocks();
    try {
      if (!registered.containsKey(region)) {
        registered.put(region, locked.registerIfSpare(domain, region.memory()));
        region.onEnd(() -> deregister(region));
      }
    } catch (IOException | RuntimeException | OutOfMemoryError e) {
      refusal = new Refusal(region.memory().byteSize(), unlocks);
      copies.report(CopyLog.Cause.NO_REGISTRATION, String.valueOf(e.getMessage()));
    } finally {
      region.release();
      underWay.remove(region);
    }
  }

  private synchronized void deregister(BulkRegion region) {
    Verbs.Region gone = registered.remove(region);
    if (gone != null) {
      gone.deregister();
      locked.onUnlocked();
    }
  }
}
