package org.cuttle.rdma.region;

import static java.lang.System.Logger.Level.INFO;

import java.io.IOException;
import java.lang.System.Logger;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * One device's registrations of bulk memory. Each region is registered when it is first needed, as
 * far as the locked-memory limit allows, and stays so until it ends. Any thread may call it.
 */
public final class RegistrationCache {
  private static final Logger LOG = System.getLogger("org.cuttle.rdma.RdmaProvider");

  /** Lockable memory that bulk data must leave, since some devices lock their queues too. */
  public static final int HEADROOM_BYTES = 512 * 1024;

  /**
   * Pinning more than this would hold a worker up. It is done on the side, and data is copied
   * meanwhile.
   */
  private static final long MAX_BYTES_ON_A_WORKER = 128L << 20;

  private final Verbs.Domain domain;
  private final Map<BulkRegion, CompletableFuture<Void>> underWay = new ConcurrentHashMap<>();
  private final Map<BulkRegion, Verbs.Region> registered = new ConcurrentHashMap<>();
  private final MemorySegment headroom = Arena.ofAuto().allocate(HEADROOM_BYTES, 4096);

  /** A region of this size has been refused since anything was last deregistered. */
  private volatile long refusedBytes = Long.MAX_VALUE;

  private final AtomicBoolean reported = new AtomicBoolean();

  RegistrationCache(Verbs.Domain domain) {
    this.domain = domain;
  }

  /**
   * Returns the registration, and takes a reference to the region, unless it cannot be registered.
   */
  public Verbs.@Nullable Region acquire(BulkRegion region) {
    if (!region.tryRetain()) {
      return null;
    }
    Verbs.Region found = registered.get(region);
    if (found == null && region.memory().byteSize() < refusedBytes) {
      register(region);
      found = registered.get(region);
    }
    if (found == null) {
      region.release();
    }
    return found;
  }

  /** Every queue pair must have been destroyed. */
  void close() {
    underWay.values().forEach(CompletableFuture::join);
    List.copyOf(registered.keySet()).forEach(this::deregister);
  }

  /** One thread registers a region. Any other that wants it meanwhile does without. */
  private void register(BulkRegion region) {
    CompletableFuture<Void> done = new CompletableFuture<>();
    if (underWay.putIfAbsent(region, done) == null && region.tryRetain()) {
      Runnable work =
          () -> {
            try {
              pin(region);
            } finally {
              region.release();
              underWay.remove(region);
              done.complete(null);
            }
          };
      if (region.memory().byteSize() <= MAX_BYTES_ON_A_WORKER) {
        work.run();
      } else {
        Thread.ofPlatform().daemon().name("cuttle-register").start(work);
      }
    }
  }

  private void pin(BulkRegion region) {
    try {
      if (!registered.containsKey(region)) {
        Verbs.Region kept = domain.register(headroom, Verbs.Access.READ);
        try {
          registered.put(region, domain.register(region.memory(), Verbs.Access.WINDOWS));
        } finally {
          kept.deregister();
        }
        region.onEnd(() -> deregister(region));
      }
    } catch (IOException e) {
      refusedBytes = region.memory().byteSize();
      if (!reported.getAndSet(true)) {
        try {
          LOG.log(INFO, "Some large messages will be copied: " + e.getMessage());
        } catch (RuntimeException | Error loggerFailed) {
          // A broken logger must not fail the link, and there is nowhere left to report it.
        }
      }
    }
  }

  private synchronized void deregister(BulkRegion region) {
    Verbs.Region gone = registered.remove(region);
    if (gone != null) {
      gone.deregister();
      refusedBytes = Long.MAX_VALUE;
    }
  }
}
