package org.cuttle.tcp;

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
}
