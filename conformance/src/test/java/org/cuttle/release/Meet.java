package org.cuttle.release;

import java.io.IOException;
import java.time.Duration;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;

/**
 * One end of a handshake between two builds, for scripts/release-tests. With {@code listen URI} it
 * prints its address, and serves until its input ends. With {@code dial URI} it prints how that
 * went.
 */
public final class Meet {
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  private Meet() {}

  public static void main(String[] args) throws Exception {
    MessengerBuilder builder = Messenger.builder(args[0]).handshakeTimeout(PATIENCE);
    if (args[0].equals("listen")) {
      try (Messenger acceptor = builder.bind(args[1]).start()) {
        System.out.println(acceptor.address());
        var _ = System.in.readAllBytes();
      }
      return;
    }
    try (Messenger dialler = builder.start()) {
      dialler.connect(args[1]).awaitConnected(PATIENCE);
      System.out.println("It connected.");
    } catch (IOException refused) {
      System.out.println(refused.getMessage());
    }
  }
}
