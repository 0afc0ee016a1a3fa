package org.cuttle.internal.settings;

import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;

/** Turns a host's name into its addresses. It may block, so workers never call it. */
@FunctionalInterface
public interface Resolver {
  Resolver SYSTEM =
      host -> {
        try {
          return List.of(InetAddress.getAllByName(host));
        } catch (UnknownHostException e) {
          throw new UnknownHostException("the name " + host + " does not resolve");
        }
      };

  List<InetAddress> resolve(String host) throws IOException;
}
