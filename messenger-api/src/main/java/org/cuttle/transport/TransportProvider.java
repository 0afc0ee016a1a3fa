package org.cuttle.transport;

import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.function.Consumer;
import org.cuttle.metrics.Finding;
import org.jspecify.annotations.Nullable;

/** A kind of transport, found with {@link java.util.ServiceLoader}. Any thread may call it. */
public interface TransportProvider {
  /** Returns the scheme of its addresses, in lower case, such as {@code tcp}. */
  String scheme();

  /** Returns the scheme of its groups' addresses, such as {@code udp}. */
  default String groupScheme() {
    return scheme();
  }

  /**
   * Returns its place for bare addresses, which try the highest first. TCP is 10, RDMA is 20 and
   * shared memory is 30. A transport of rank 0 serves its own scheme only.
   */
  int rank();

  /**
   * Returns false if it can never reach this host, so that a bare address need not try it. A worker
   * calls it, so it must be quick.
   */
  default boolean mayReach(InetAddress host) {
    return true;
  }

  /**
   * Opens it for one messenger, on first use. It may be slow.
   *
   * @throws TransportUnavailableException if this machine cannot run it
   */
  Transport open(TransportContext context) throws IOException;

  /**
   * Returns zeroed, page-aligned memory that this transport's links can {@linkplain
   * DirectAccess#grant grant}, or null if they need no special kind. Only the {@linkplain
   * BulkRegion#owning end of the region} may free it. It may be slow.
   */
  default @Nullable BulkRegion allocate(long bytes) throws IOException {
    return null;
  }

  /**
   * Tells the doctor of each thing that it needs from this machine. It may be slow.
   *
   * @param clusterBytes the size of a messenger's two Clusters together
   * @return the local addresses through which the doctor should send a message
   */
  default List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    return List.of();
  }
}
