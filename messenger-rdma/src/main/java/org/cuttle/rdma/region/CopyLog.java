package org.cuttle.rdma.region;

import static java.lang.System.Logger.Level.INFO;

import java.lang.System.Logger;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.cuttle.metrics.Logs;

/**
 * Logs why large messages on one device are being copied, instead of moved by one-sided Reads and
 * Writes. Each cause is logged once. Any thread may call it.
 */
public final class CopyLog {
  private static final Logger LOG = Logs.logger("org.cuttle.rdma.RdmaProvider");

  public enum Cause {
    NO_REGISTRATION,
    NO_MEMORY_WINDOWS,
    NO_INLINE_DATA,
    BINDING_FAILED
  }

  private final Set<Cause> reported = ConcurrentHashMap.newKeySet();

  public void report(Cause cause, String text) {
    if (reported.add(cause)) {
      try {
        LOG.log(INFO, "Some large messages will be copied: " + text);
      } catch (RuntimeException | Error loggerFailed) {
        // A broken logger must not fail the link, and there is nowhere left to report it.
      }
    }
  }
}
