package org.cuttle.examples.fabric;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.PublishedRegion;
import org.cuttle.RegisteredMemory;
import org.cuttle.metrics.Finding;
import org.jspecify.annotations.Nullable;

/**
 * The server of the {@code fabric} command. It does what a {@link FabricCheck} on the other host
 * asks, until the check says that it has finished.
 */
public final class FabricServer implements Dispatcher {
  static final int ECHO = 1;
  static final int DISCARD = 2;

  /** The answer is this host's findings. */
  static final int DESCRIBE = 3;

  /** The front is a program's name, a size and a count, with spaces between. */
  static final int PERFTEST = 4;

  static final int FINISH = 5;

  /** The answer's front is the handle of a region, whose size is the request's front. */
  static final int PUBLISH = 6;

  private static final int MAX_REGION_BYTES = 64 << 20;

  private final String description;
  private final CountDownLatch finished = new CountDownLatch(1);
  private @Nullable Process perftest;
  private @Nullable RegisteredMemory published;

  public FabricServer(List<Finding> findings) {
    this.description = FabricCheck.describeHost(findings);
  }

  public void awaitFinish() throws InterruptedException {
    finished.await();
    stopPerftest();
    unpublish();
  }

  @Override
  public void onMessage(Connection connection, Message message) {
    switch (message.type()) {
      case ECHO -> message.reply(Envelope.of(message));
      case DESCRIBE -> message.reply(new Envelope(0).data(description.getBytes(UTF_8)));
      case PERFTEST -> startPerftest(message);
      case PUBLISH -> publish(connection, message);
      case FINISH -> finished.countDown();
      default -> {}
    }
  }

  private synchronized void publish(Connection connection, Message request) {
    unpublish();
    int bytes = Math.clamp(request.front().getInt(0), 1, MAX_REGION_BYTES);
    published = connection.messenger().register(Arena.ofAuto().allocate(bytes));
    request.reply(
        new Envelope(0)
            .front(
                published
                    .publish(connection, PublishedRegion.Access.READ_WRITE)
                    .handle()
                    .toArray()));
  }

  private synchronized void unpublish() {
    if (published != null) {
      published.close();
      published = null;
    }
  }

  private synchronized void startPerftest(Message request) {
    stopPerftest();
    try {
      String[] words = new String(request.front().toArray(), UTF_8).split(" ", -1);
      perftest =
          new Perftest(
                  Perftest.Program.valueOf(words[0]),
                  Integer.parseInt(words[1]),
                  Integer.parseInt(words[2]))
              .serve();
      request.reply(new Envelope(0));
    } catch (IOException e) {
      request.fail("perftest is not installed on the other host");
    }
  }

  private synchronized void stopPerftest() {
    if (perftest != null) {
      perftest.destroyForcibly().onExit().join();
    }
  }
}
