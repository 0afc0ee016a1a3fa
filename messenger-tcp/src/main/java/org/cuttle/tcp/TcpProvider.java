package org.cuttle.tcp;

import java.net.InetAddress;
import java.util.List;
import java.util.function.Consumer;
import org.cuttle.metrics.Finding;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/** The transport behind {@code tcp://}, and behind {@code udp://} for groups. */
public final class TcpProvider implements TransportProvider {
  @Override
  public String scheme() {
    return "tcp";
  }

  @Override
  public String groupScheme() {
    return "udp";
  }

  @Override
  public int rank() {
    return 10;
  }

  @Override
  public Transport open(TransportContext context) {
    return host -> new TcpDriver(context, host);
  }

  @Override
  public List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    return List.of(InetAddress.getLoopbackAddress());
  }
}
