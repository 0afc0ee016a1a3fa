package org.cuttle.internal.settings;

import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.Security;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Turns a host's name into its addresses. It may block, so workers never call it. */
@FunctionalInterface
public interface Resolver {
  Resolver SYSTEM =
      new Resolver() {
        /** The JDK keeps an answer for this long, unless a security property says otherwise. */
        private static final int USUAL_SECONDS = 30;

        @Override
        public List<InetAddress> resolve(String host) throws UnknownHostException {
          try {
            return List.of(InetAddress.getAllByName(host));
          } catch (UnknownHostException e) {
            throw new UnknownHostException("the name " + host + " does not resolve");
          }
        }

        @Override
        public long cacheNanos() {
          String set = String.valueOf(Security.getProperty("networkaddress.cache.ttl")).strip();
          return TimeUnit.SECONDS.toNanos(
              set.matches("\\d{1,6}") ? Integer.parseInt(set) : USUAL_SECONDS);
        }
      };

  List<InetAddress> resolve(String host) throws IOException;

  /** Returns for how long an answer may be repeated after the name has moved. */
  default long cacheNanos() {
    return 0;
  }
}
