package org.cuttle.rdma;

import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.function.Consumer;
import org.cuttle.metrics.Finding;
import org.cuttle.rdma.linux.LinuxVerbs;
import org.cuttle.rdma.linux.RdmaChecks;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/** The transport behind {@code rdma://}. */
public final class RdmaProvider implements TransportProvider {
  private final @Nullable Verbs verbs;
  private final boolean allowsSharedQueues;

  /** Uses the machine's own verbs stack, which is loaded on first use. */
  public RdmaProvider() {
    this(null, true);
  }

  /** Uses a stand-in for the verbs stack, as tests and benchmarks do. */
  public RdmaProvider(Verbs verbs) {
    this(verbs, true);
  }

  private RdmaProvider(@Nullable Verbs verbs, boolean allowsSharedQueues) {
    this.verbs = verbs;
    this.allowsSharedQueues = allowsSharedQueues;
  }

  /**
   * Returns one that treats every device as if it had no shared receive queues, so that tests can
   * reach that path on any.
   */
  public RdmaProvider withoutSharedQueues() {
    return new RdmaProvider(verbs, false);
  }

  @Override
  public String scheme() {
    return "rdma";
  }

  @Override
  public int rank() {
    return 20;
  }

  @Override
  public Transport open(TransportContext context) throws IOException {
    return new RdmaTransport(
        verbs == null ? LinuxVerbs.load() : verbs, context, allowsSharedQueues);
  }

  @Override
  public List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    return verbs == null ? RdmaChecks.run(clusterBytes, findings) : verbs.usableAddresses();
  }
}
