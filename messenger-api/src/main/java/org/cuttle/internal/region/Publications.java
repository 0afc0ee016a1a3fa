package org.cuttle.internal.region;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.PublishedRegion;
import org.cuttle.PublishedRegion.Access;
import org.cuttle.RegionHandle;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Workers;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.status.Node;
import org.cuttle.transport.BulkRegion;
import org.jspecify.annotations.Nullable;

/**
 * The regions that one messenger has published. A region is revoked when the session that it was
 * published on ends. Until then every connection to the same run of the peer's messenger may use
 * it, so that a transfer can use all the peer's lanes. Any thread may call it.
 */
public final class Publications {
  private static final int MAX_REGIONS = 65_536;

  private final MessengerContext messenger;
  private final Map<Long, Publication> byNumber = new ConcurrentHashMap<>();

  // This object's lock guards these.
  private final Map<ConnectionStatus, Set<Publication>> byConnection = new HashMap<>();
  private long lastNumber;

  public Publications(MessengerContext messenger) {
    this.messenger = messenger;
  }

  /** Publishes a range of memory. On a connection that has ended, the region is revoked at once. */
  public PublishedRegion publish(
      ConnectionStatus to, BulkRegion memory, long offset, long length, Access access) {
    Objects.checkFromIndexSize(offset, length, memory.memory().byteSize());
    requireNonNull(access);
    Publication added;
    boolean hasEnded;
    synchronized (this) {
      if (byNumber.size() == MAX_REGIONS) {
        throw new IllegalStateException(
            "A messenger publishes at most %d regions at a time. Revoke those that are not needed."
                .formatted(MAX_REGIONS));
      }
      if (!memory.tryRetain()) {
        throw new IllegalStateException("This registration has been closed");
      }
      ConnectionStatus real = to;
      for (ConnectionStatus next; (next = real.original()) != null; ) {
        real = next;
      }
      long secret = messenger.random().nextLong();
      var handle = new RegionHandle(messenger.instance(), ++lastNumber, secret, length, access);
      added = new Publication(this, real, memory, offset, handle);
      byNumber.put(handle.number(), added);
      byConnection.computeIfAbsent(real, _ -> new LinkedHashSet<>()).add(added);
      hasEnded = !real.takesReplies();
    }
    if (hasEnded) {
      var _ = added.revoke();
    }
    return added;
  }

  /** Revokes every region that lies in {@code memory}. */
  public void revokeAllOf(BulkRegion memory) {
    revoke(byNumber.values().stream().filter(each -> each.memory == memory).toList());
  }

  /** Revokes the regions that were published on a connection whose session has ended. */
  public void onSessionEnded(ConnectionStatus connection) {
    List<Publication> all;
    synchronized (this) {
      all = List.copyOf(byConnection.getOrDefault(connection, Set.of()));
    }
    revoke(all);
  }

  /** Moves an alias's regions to its original. The alias must know its original already. */
  public void onMerged(ConnectionStatus alias, ConnectionStatus original) {
    synchronized (this) {
      for (Publication each : byConnection.getOrDefault(alias, Set.of())) {
        each.connection = original;
        byConnection.computeIfAbsent(original, _ -> new LinkedHashSet<>()).add(each);
      }
      byConnection.remove(alias);
    }
    if (!original.takesReplies()) {
      onSessionEnded(original);
    }
  }

  public int size() {
    return byNumber.size();
  }

  /** Returns the region that has exactly this handle, if it was published to {@code peer}. */
  @Nullable Publication find(RegionHandle handle, @Nullable Node peer) {
    Publication found = byNumber.get(handle.number());
    boolean matches =
        found != null
            && found.handle().equals(handle)
            && peer != null
            && leadsTo(found.connection, peer);
    return matches ? found : null;
  }

  synchronized void remove(Publication revoked) {
    byNumber.remove(revoked.handle().number());
    Set<Publication> others = requireNonNull(byConnection.get(revoked.connection));
    others.remove(revoked);
    if (others.isEmpty()) {
      byConnection.remove(revoked.connection);
    }
  }

  Workers workers() {
    return messenger.workers();
  }

  /** The handle may have travelled on another lane, before this connection had its own link. */
  private static boolean leadsTo(ConnectionStatus connection, Node peer) {
    return peer.equals(connection.node())
        || connection.laneStatuses().stream()
            .anyMatch(lane -> peer.equals(requireNonNullElse(lane.original(), lane).node()));
  }

  private static void revoke(List<Publication> all) {
    for (Publication each : all) {
      var _ = each.revoke();
    }
  }
}
