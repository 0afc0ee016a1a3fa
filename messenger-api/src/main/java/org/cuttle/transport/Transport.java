package org.cuttle.transport;

import java.io.IOException;
import java.net.InetAddress;
import java.util.List;

/**
 * One messenger's instance of a transport. It holds whatever all the messenger's workers use, such
 * as registered memory. Any thread may call it. It has no {@code close}: the last of its drivers to
 * close must free what it holds.
 */
public interface Transport {
  /** Makes the part that one worker runs. Several workers may call this at once. */
  Driver newDriver(DriverHost host) throws IOException;

  /**
   * Returns the addresses through which a wildcard listener is reached: for each device, one of
   * each IP version. Peers spread their lanes over them. It may be slow.
   */
  default List<InetAddress> deviceAddresses() {
    return List.of();
  }
}
