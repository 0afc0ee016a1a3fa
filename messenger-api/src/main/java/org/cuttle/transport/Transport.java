package org.cuttle.transport;

import java.io.IOException;

/**
 * One messenger's instance of a transport: whatever its workers share. Any thread may call it.
 * Whatever it holds, the last of its drivers to close frees.
 */
public interface Transport {
  /** Makes the part that one worker runs. Several workers may call this at once. */
  Driver newDriver(DriverHost host) throws IOException;
}
