package org.cuttle.rdma;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.function.Predicate;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.region.Registrations;
import org.cuttle.rdma.region.Slab;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * The {@link QueueGroup}s that one worker has on one device. It adds a group when the others are
 * nearly full, and frees a group that has no links left. Only its worker may use it, except where a
 * method says otherwise.
 */
final class DeviceQueues {
  /** Each new group is as large as the others together, within these bounds. */
  private static final long MIN_GROUP_BYTES = 2L << 20;

  private static final long MAX_GROUP_BYTES = 16L << 20;

  /** An unused group is kept this long, since a link that broke is soon dialled again. */
  private static final long LINGER_NANOS = 1_000_000_000;

  /** After a group could not be added, new links make do with the others for this long. */
  private static final long REFUSAL_NANOS = 100_000_000;

  final Verbs.Device device;

  private final RdmaDriver driver;
  private final Registrations registrations;
  private final List<QueueGroup> groups = new ArrayList<>();
  private final ArrayDeque<RdmaLink> awaitingGroup = new ArrayDeque<>();
  private @Nullable DeviceRegistration registration;
  private @Nullable Future<QueueGroup> growth;
  private @Nullable IOException refusal;
  private long refusalEndsNanos;
  private boolean removed;

  DeviceQueues(RdmaDriver driver, Verbs.Device device) {
    this.driver = driver;
    this.device = device;
    this.registrations = driver.transport.registrations;
  }

  /**
   * Registers the Clusters, which then stay so until the driver closes or the device goes. Any
   * thread may call it.
   */
  synchronized DeviceRegistration register() throws IOException {
    if (registration == null) {
      registration = registrations.acquire(device, driver.readBufferBytes);
    }
    return registration;
  }

  /** The link hears of its group, or is refused, in a later poll. */
  void admit(RdmaLink link) {
    awaitingGroup.add(link);
  }

  void onRemoved() {
    removed = true;
  }

  /** Returns whether the device has gone, and so has its last link. */
  boolean isFinished() {
    return removed && groups.isEmpty() && awaitingGroup.isEmpty() && growth == null;
  }

  int poll(long nowNanos) {
    int work = growth == null && awaitingGroup.isEmpty() ? 0 : placeLinks(nowNanos);
    for (int i = groups.size() - 1; i >= 0; i--) {
      QueueGroup group = groups.get(i);
      work += group.poll(nowNanos);
      if (group.isUnused() && nowNanos >= endOf(group)) {
        groups.remove(i).destroy();
        work++;
      }
    }
    return work;
  }

  long prepareToSleep(long nowNanos) {
    long nanos = (growth == null ? !awaitingGroup.isEmpty() : growth.isDone()) ? 0 : Long.MAX_VALUE;
    for (int i = 0; i < groups.size(); i++) {
      QueueGroup group = groups.get(i);
      nanos = Math.min(nanos, group.prepareToSleep(nowNanos));
      if (group.isUnused()) {
        nanos = Math.min(nanos, Math.max(0, endOf(group) - nowNanos));
      }
    }
    return nanos;
  }

  /** Every link must have been destroyed, and any growth must have ended. */
  synchronized void destroy() {
    collectGrowth(0);
    groups.forEach(QueueGroup::destroy);
    if (registration != null) {
      registrations.release(registration);
    }
  }

  private long endOf(QueueGroup group) {
    return removed || group.isBroken() ? 0 : group.unusedSinceNanos + LINGER_NANOS;
  }

  /** Fills the oldest groups first, so that the newest empty as the links fall off. */
  private int placeLinks(long nowNanos) {
    int placed = 0;
    collectGrowth(nowNanos);
    for (RdmaLink link; (link = awaitingGroup.peek()) != null; awaitingGroup.remove(), placed++) {
      if (!link.isAwaitingGroup()) {
        continue;
      }
      QueueGroup group = first(QueueGroup::hasAmpleRoom);
      if (group == null && (growth != null || nowNanos >= refusalEndsNanos)) {
        grow();
        break;
      }
      group = group != null ? group : first(QueueGroup::hasRoom);
      if (group != null) {
        group.enlist(link);
      } else {
        link.refuse(requireNonNull(refusal));
      }
    }
    return placed;
  }

  private @Nullable QueueGroup first(Predicate<QueueGroup> fits) {
    return groups.stream().filter(fits).findFirst().orElse(null);
  }

  private void grow() {
    if (growth == null) {
      long bytes =
          Math.clamp(
              groups.stream().mapToLong(QueueGroup::bytes).sum(), MIN_GROUP_BYTES, MAX_GROUP_BYTES);
      growth = registrations.background.start(() -> makeGroup(bytes), driver.host::wake);
    }
  }

  /** Runs in the background. */
  private QueueGroup makeGroup(long bytes) throws IOException {
    DeviceRegistration registered = register();
    Slab slab = driver.takeClusterPart(registered);
    slab = slab != null ? slab : registrations.takeFromPool(registered, driver.host, bytes);
    try {
      return new QueueGroup(driver, registered, slab);
    } catch (IOException | RuntimeException | Error e) {
      slab.release();
      throw e;
    }
  }

  private void collectGrowth(long nowNanos) {
    if (growth != null && growth.isDone()) {
      if (growth.state() == Future.State.SUCCESS) {
        groups.add(growth.resultNow());
        groups.getLast().unusedSinceNanos = nowNanos;
      } else {
        Throwable thrown = growth.exceptionNow();
        refusal =
            thrown instanceof IOException cause
                ? cause
                : new IOException(thrown.toString(), thrown);
        refusalEndsNanos = nowNanos + REFUSAL_NANOS;
      }
      growth = null;
    }
  }
}
