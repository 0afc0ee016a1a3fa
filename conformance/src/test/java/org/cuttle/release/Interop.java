package org.cuttle.release;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.Priority;
import org.cuttle.RequestFailedException;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;

/**
 * One end of a conversation between two builds, which scripts/release-tests compiles against the
 * release and then runs on each. Both ends send messages and requests of every size and priority
 * while their links keep breaking. An end exits with 0 only if all of that arrived once, whole and
 * in order.
 *
 * <p>Arguments: {@code client} or {@code peer}, the address to dial or {@code listen}, and any
 * settings as {@code key=value}. The listening end first prints its address. Inside scripts/roce-vm
 * the links are RDMA.
 */
public final class Interop implements Dispatcher {
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final List<Priority> PRIORITIES =
      List.of(Priority.LOW, Priority.NORMAL, Priority.URGENT);
  private static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");
  private static final boolean RDMA = ROCE_ADDRESS != null;
  private static final int MESSAGES_PER_PRIORITY = RDMA ? 250 : 1500;
  private static final int REQUEST_EVERY = 10;
  private static final int FAILED_REQUEST_EVERY = 70;
  private static final int FINISHED = -1;
  private static final byte[] NOISE = new byte[6 << 20];

  static {
    new SplittableRandom(1).nextBytes(NOISE);
  }

  private final int[] expected = new int[PRIORITIES.size()];
  private final CountDownLatch linked = new CountDownLatch(1);
  private final CountDownLatch peerFinished = new CountDownLatch(1);
  private volatile Connection connection;

  public static void main(String[] args) {
    try {
      new Interop().run(args);
      System.exit(0);
    } catch (Exception e) {
      fail(e.toString());
    }
  }

  private void run(String[] args) throws Exception {
    boolean listens = args[1].equals("listen");
    Faults faults = new Faults(listens ? 1 : 2).breakOneIn(RDMA ? 30 : 60);
    MessengerBuilder builder =
        Messenger.builder(listens ? "acceptor" : "dialler")
            .bind(RDMA ? "rdma://" + ROCE_ADDRESS + ":0" : "tcp://127.0.0.1:0")
            .transport(faults.wrap(RDMA ? "rdma" : "tcp"))
            .policy(args[0].equals("peer") ? Policy.losslessPeer() : Policy.losslessClient())
            .dispatchOnVirtualThreads()
            .dispatcher(this);
    for (String setting : Arrays.copyOfRange(args, 2, args.length)) {
      builder.configure(Map.of(setting.split("=", -1)[0], setting.split("=", -1)[1]));
    }
    try (Messenger messenger = builder.start()) {
      if (listens) {
        System.out.println(messenger.address());
      } else {
        messenger.connect(args[1]);
      }
      require(linked.await(PATIENCE.toSeconds(), TimeUnit.SECONDS), "no session came up");
      sendEverything();
      require(
          !RDMA || connection.counters().get(Counter.BYTES_ONE_SIDED) > 0,
          "nothing went one-sided");
      require(faults.breaks() >= 5, "only " + faults.breaks() + " links were broken");
      faults.breakOneIn(0);
      connection.sendBlocking(new Envelope(FINISHED), PATIENCE);
      require(peerFinished.await(PATIENCE.toSeconds(), TimeUnit.SECONDS), "the peer never ended");
      require(
          Arrays.stream(expected).allMatch(count -> count == MESSAGES_PER_PRIORITY),
          "only these arrived: " + Arrays.toString(expected));
      System.out.printf(
          "%s: all arrived, over %d links%n", messenger.name(), connection.reconnects() + 1);
    }
  }

  /** The last of each priority is a request, so its answer shows that all have been handled. */
  private void sendEverything() throws Exception {
    try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<?>> senders = new ArrayList<>();
      for (Priority priority : PRIORITIES) {
        senders.add(
            threads.submit(
                () -> {
                  for (int number = 1; number <= MESSAGES_PER_PRIORITY; number++) {
                    send(number, priority);
                  }
                  return null;
                }));
      }
      for (Future<?> sender : senders) {
        sender.get();
      }
    }
  }

  private void send(int number, Priority priority) throws Exception {
    Envelope message = envelope(number).priority(priority);
    if (number % REQUEST_EVERY != 0) {
      require(connection.sendBlocking(message, PATIENCE) == SendResult.ACCEPTED, "a send failed");
      return;
    }
    try (RetainedMessage reply = connection.requestBlocking(message, PATIENCE)) {
      require(reply.type() == number && number % FAILED_REQUEST_EVERY != 0, "the wrong reply");
      checkBytes(reply);
    } catch (RequestFailedException e) {
      require(e.reason().equals("request " + number), "the wrong failure");
    }
  }

  @Override
  public void onMessage(Connection from, Message message) {
    if (message.type() == FINISHED) {
      peerFinished.countDown();
      return;
    }
    require(message.type() == ++expected[PRIORITIES.indexOf(message.priority())], "out of order");
    checkBytes(message);
    if (message.isRequest()) {
      SendResult result =
          message.type() % FAILED_REQUEST_EVERY == 0
              ? message.fail("request " + message.type())
              : message.reply(Envelope.of(message));
      require(result == SendResult.ACCEPTED, "an answer was " + result);
    }
  }

  @Override
  public void onConnected(Connection made) {
    onAccepted(made);
  }

  @Override
  public void onAccepted(Connection made) {
    require(connection == null, "there is a second session");
    connection = made;
    linked.countDown();
  }

  @Override
  public void onReset(Connection ended, IOException cause) {
    fail("reset: " + cause);
  }

  @Override
  public void onRemoteReset(Connection ended) {
    require(peerFinished.getCount() == 0, "a remote reset");
  }

  @Override
  public void onUndelivered(Connection to, Message message, Fate fate) {
    require(message.type() == FINISHED, "message " + message.type() + " is " + fate);
  }

  /** Mostly bundled sizes, with whole frames, fragments, and a few beyond the window among them. */
  private static Envelope envelope(int number) {
    return new Envelope(number)
        .front(Arrays.copyOf(NOISE, frontLength(number)))
        .data(NOISE, number, dataLength(number));
  }

  private static int frontLength(int number) {
    return number % 53 == 0 ? 20_000 : number % 3 * 20;
  }

  private static int dataLength(int number) {
    int most =
        number % 250 == 0 ? 5 << 20 : number % 15 == 0 ? 300_000 : number % 4 == 0 ? 17_000 : 900;
    return most - new SplittableRandom(number).nextInt(most / 4);
  }

  private static void checkBytes(Message message) {
    int number = message.type();
    byte[] data = message.data().toArray();
    require(
        Arrays.equals(message.front().toArray(), Arrays.copyOf(NOISE, frontLength(number)))
            && Arrays.equals(data, 0, data.length, NOISE, number, number + dataLength(number)),
        "message " + number + " is damaged");
  }

  private static void require(boolean promise, String failure) {
    if (!promise) {
      fail(failure);
    }
  }

  private static void fail(String failure) {
    System.out.println("FAILED: " + failure);
    Runtime.getRuntime().halt(1);
  }
}
