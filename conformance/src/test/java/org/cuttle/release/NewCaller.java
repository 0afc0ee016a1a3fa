package org.cuttle.release;

import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.RetainedMessage;

/**
 * Uses what release 0.1.0 lacks on an {@link OldServer} of that release, whose address is its
 * argument. It throws unless all holds.
 */
public final class NewCaller {
  private NewCaller() {}

  public static void main(String[] args) throws Exception {
    Duration patience = Duration.ofMinutes(1);
    try (Messenger messenger = Messenger.builder("new").start()) {
      Connection connection = messenger.connect(args[0]);
      Envelope request =
          new Envelope(OldServer.ECHO).front(new byte[] {7}).context("traceparent", "00-1-2-01");
      CompletableFuture<RetainedMessage> early = connection.request(request, patience);
      try (MessageStream stream = connection.openStream(new Envelope(OldServer.ECHO), patience)) {
        stream.receive();
        throw new AssertionError("a stream was not refused");
      } catch (IOException e) {
        require(
            e.getMessage().contains("release 0.1.0") && Fate.of(e) == Fate.NEVER_SENT,
            e.toString());
      }
      var _ =
          connection
              .request(new Envelope(OldServer.IGNORE), Duration.ofMillis(50))
              .exceptionally(_ -> null)
              .join();
      for (RetainedMessage each :
          List.of(early.get(), connection.requestBlocking(request, patience))) {
        try (RetainedMessage reply = each) {
          require(Arrays.equals(reply.front().toArray(), new byte[] {7}), "the front has changed");
        }
      }
      require(connection.reconnects() == 0, "the link broke");
    }
  }

  private static void require(boolean promise, String failure) {
    if (!promise) {
      throw new AssertionError(failure);
    }
  }
}
