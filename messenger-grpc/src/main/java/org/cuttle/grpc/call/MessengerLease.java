package org.cuttle.grpc.call;

import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import org.cuttle.Messenger;

/**
 * A running messenger, for as long as one channel or server uses it.
 *
 * @param release gives it back. It may block while the messenger drains, for up to the time that it
 *     is given.
 */
public record MessengerLease(Messenger messenger, Router router, Consumer<Duration> release) {
  /** Gets a lease, which may mean starting a messenger. */
  @FunctionalInterface
  public interface Source {
    MessengerLease acquire() throws IOException;
  }
}
