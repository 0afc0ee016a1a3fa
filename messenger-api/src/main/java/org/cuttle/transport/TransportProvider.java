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
   * Returns this transport's rank for bare addresses, which have no scheme and try the transport of
   * the highest rank first. TCP is 10, RDMA is 20 and shared memory is 30. A transport of rank 0 is
   * used only for addresses that name its scheme.
   */
  int rank();

  /**
   * Returns false if this transport can never reach {@code host}, so that a bare address need not
   * try it. A worker calls it, so it must be quick.
   */
  default boolean mayReach(InetAddress host) {
    return true;
  }

  /**
   * Opens the transport for one messenger, when that messenger first needs it. This may be slow.
   *
   * @throws TransportUnavailableException if this machine cannot run it
   */
  Transport open(TransportContext context) throws IOException;

  /**
   * Returns zeroed, page-aligned memory that this transport's links can {@linkplain
   * DirectAccess#grant grant}, or null if they need no special kind. The memory must not be freed
   * before the region's last reference is released, which {@link BulkRegion#owning} arranges. This
   * method may be slow.
   */
  default @Nullable BulkRegion allocate(long bytes) throws IOException {
    return null;
  }

  /**
   * Checks each thing that this transport needs from the machine, and reports the findings to
   * {@link org.cuttle.Doctor}. This may be slow.
   *
   * @param clusterBytes the size of a messenger's two Clusters together
   * @return the local addresses through which the doctor should send a message
   */
  default List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    return List.of();
  }
}
