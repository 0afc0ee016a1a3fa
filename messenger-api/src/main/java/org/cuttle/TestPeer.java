package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.cuttle.internal.settings.Settings;
import org.cuttle.transport.memory.InMemoryNetwork;

/**
 * A peer for a handler's unit tests, with no threads, sockets or real time. Make a message with
 * {@link #message}, {@link #request} or {@link #stream}, pass it to your handler, and then read the
 * handler's answer with {@link #replyTo}. Every message that the test peer returns is valid until
 * the test peer is closed. One thread may use it.
 */
public final class TestPeer implements AutoCloseable {
  /**
   * The silence time-out. It is long because a test makes the clock jump, and a jump must not look
   * like a silent link.
   */
  private static final Duration LONG_TIME = Duration.ofDays(20);

  private final InMemoryNetwork network = new InMemoryNetwork();
  private final Queue<Runnable> callbacks = new ArrayDeque<>();
  private final List<RetainedMessage> made = new ArrayList<>();
  private final List<RetainedMessage> received = new ArrayList<>();
  private final IdentityHashMap<Message, CompletableFuture<RetainedMessage>> requests =
      new IdentityHashMap<>();
  private final IdentityHashMap<Message, TestStream> streams = new IdentityHashMap<>();
  private final Messenger local;
  private final Messenger remote;
  private final Connection connection;
  private long nowNanos;

  /** Makes a test peer, connected to a messenger for the handler that has the default settings. */
  public TestPeer() {
    local = start(Messenger.builder("handler").bind("mem://127.0.0.1:1"), made);
    remote = start(Messenger.builder("test peer"), received);
    connection = remote.connect(local.address());
    settle();
  }

  /** Sends a plain message from this peer, and returns it as a handler would receive it. */
  public Message message(Envelope message) {
    connection.send(message);
    return nextArrival();
  }

  /** Sends a request from this peer, and returns it as a handler would receive it. */
  public Message request(Envelope request, Duration timeout) {
    CompletableFuture<RetainedMessage> reply = connection.request(request, timeout);
    Message arrived = nextArrival();
    requests.put(arrived, reply);
    return arrived;
  }

  /**
   * Returns a request that opens a stream. Once the handler has taken the stream, the peer sends
   * {@code messages} and finishes.
   */
  public Message stream(Envelope request, Duration timeout, List<Envelope> messages) {
    TestStream stream =
        new TestStream(connection.openStream(request, timeout), new ArrayDeque<>(messages));
    Message arrived = nextArrival();
    streams.put(arrived, stream);
    stream.end.onReady(stream);
    return arrived;
  }

  /**
   * Returns the reply to a request, or the last message of its stream.
   *
   * @throws IOException as the caller would get it, such as a {@link RequestFailedException}
   * @throws IllegalStateException if there is no answer yet
   */
  public Message replyTo(Message request) throws IOException, TimeoutException {
    return repliesTo(request).getLast();
  }

  /** As {@link #replyTo}, for all the messages of a stream. */
  public List<Message> repliesTo(Message request) throws IOException, TimeoutException {
    settle();
    TestStream stream = streams.get(request);
    if (stream != null && stream.end.poll() == null && stream.end.isFinished()) {
      return List.copyOf(stream.replies);
    }
    CompletableFuture<RetainedMessage> reply = requests.get(request);
    if (reply == null || !reply.isDone() || reply.isCancelled()) {
      throw new IllegalStateException("That request has no answer");
    }
    if (!reply.isCompletedExceptionally()) {
      return List.of(reply.resultNow());
    }
    if (reply.exceptionNow() instanceof TimeoutException late) {
      throw late;
    }
    throw (IOException) reply.exceptionNow();
  }

  /** Returns the messages and requests that have been sent to this peer, in order. */
  public List<Message> received() {
    settle();
    return List.copyOf(received);
  }

  /** Cancels a request, or its stream. */
  public void cancel(Message request) {
    TestStream stream = streams.get(request);
    if (stream != null) {
      stream.end.close();
    } else {
      requireNonNull(requests.get(request), "That is no request of this peer's").cancel(false);
    }
    settle();
  }

  /** Moves the clock on, by up to 20 days in all, and makes the callbacks that are then due. */
  public void advance(Duration time) {
    settle();
    nowNanos += Settings.nanos(time);
    settle();
  }

  @Override
  public void close() {
    for (Messenger each : List.of(remote, local)) {
      each.markDownAll();
      each.engine.beginClose();
    }
    advance(Duration.ofMinutes(1));
    for (TestStream stream : streams.values()) {
      stream.end.close();
      stream.replies.forEach(RetainedMessage::close);
    }
    for (CompletableFuture<RetainedMessage> reply : requests.values()) {
      var _ = reply.thenAccept(RetainedMessage::close);
    }
    made.forEach(RetainedMessage::close);
    received.forEach(RetainedMessage::close);
    remote.engine.free();
    local.engine.free();
  }

  private Messenger start(MessengerBuilder builder, List<RetainedMessage> arrivals) {
    builder
        .transport(network)
        .silenceTimeout(LONG_TIME)
        .dispatchOn(callbacks::add)
        .dispatcher((_, message) -> arrivals.add(message.retain()));
    builder.settings.inPlaceOfWaiting =
        () -> {
          if (!settle()) {
            throw new IllegalStateException(
                "The handler would wait for ever: its peer has nothing more to do");
          }
        };
    try {
      return new Messenger(
          builder.settings.freeze(),
          () -> nowNanos,
          new SplittableRandom(builder.settings.name.hashCode()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Message nextArrival() {
    int before = made.size();
    settle();
    if (made.size() == before) {
      throw new IllegalStateException(
          "The message did not arrive: it has expired, or earlier ones fill the memory limit");
    }
    return made.getLast();
  }

  /** Runs both messengers until neither has more to do. Returns whether they did anything. */
  private boolean settle() {
    boolean worked = false;
    for (int idle = 0; idle < 2; ) {
      int work = callbacks.size() + step(local) + step(remote);
      for (Runnable next; (next = callbacks.poll()) != null; ) {
        next.run();
      }
      idle = work == 0 ? idle + 1 : 0;
      worked |= work > 0;
    }
    return worked;
  }

  private static int step(Messenger messenger) {
    return messenger.engine.step(messenger.engine.workers().getFirst());
  }

  /** The caller's end of a stream, which sends all that it has and reads all that comes. */
  private static final class TestStream implements Runnable {
    final MessageStream end;
    final List<RetainedMessage> replies = new ArrayList<>();
    private final Queue<Envelope> unsent;

    TestStream(MessageStream end, Queue<Envelope> unsent) {
      this.end = end;
      this.unsent = unsent;
    }

    @Override
    public void run() {
      while (!unsent.isEmpty() && end.send(unsent.element()) == SendResult.ACCEPTED) {
        unsent.remove();
      }
      if (unsent.isEmpty()) {
        end.finish();
      }
      try {
        for (RetainedMessage next; (next = end.poll()) != null; ) {
          replies.add(next);
        }
      } catch (IOException | TimeoutException thrownAgainByTheNextPoll) {
        unsent.clear();
      }
    }
  }
}
