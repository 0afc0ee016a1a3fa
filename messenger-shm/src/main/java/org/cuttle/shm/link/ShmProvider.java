package org.cuttle.shm.link;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.cuttle.metrics.Finding;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/** The transport behind {@code shm://}. */
public final class ShmProvider implements TransportProvider {
  private static final int MANY_LINKS = 1000;

  private final @Nullable Path chosen;
  private final LocalAddresses local = new LocalAddresses();

  /** Uses the user's own directory. */
  public ShmProvider() {
    this(null);
  }

  public ShmProvider(@Nullable Path directory) {
    this.chosen = directory;
  }

  @Override
  public String scheme() {
    return "shm";
  }

  @Override
  public int rank() {
    return 30;
  }

  @Override
  public boolean mayReach(InetAddress host) {
    return local.containedLately(host);
  }

  @Override
  public Transport open(TransportContext context) throws IOException {
    SocketFiles socketFiles = SocketFiles.in(ShmDirectory.open(chosen));
    return host -> new ShmDriver(context, host, socketFiles, local);
  }

  @Override
  public BulkRegion allocate(long bytes) throws IOException {
    return MemoryFile.allocate(ShmDirectory.open(chosen), bytes);
  }

  /** What it finds wrong is only a note, since a bare address does without. */
  @Override
  public List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    try {
      ShmDirectory directory = SocketFiles.in(ShmDirectory.open(chosen)).directory;
      long freeBytes = directory.path.toFile().getUsableSpace();
      long links = freeBytes / (2L * directory.cost.firstBytes());
      String room =
          "%s has %,d KiB free, which holds %,d links"
              .formatted(directory.path, freeBytes / 1024, links);
      findings.accept(
          links >= MANY_LINKS
              ? Finding.ok("shared memory", room)
              : Finding.note("shared memory", room, ShmDirectory.ENLARGE));
      return links == 0 ? List.of() : List.of(InetAddress.getLoopbackAddress());
    } catch (TransportUnavailableException e) {
      findings.accept(Finding.note("shared memory", e.reason(), e.cure()));
      return List.of();
    }
  }
}
