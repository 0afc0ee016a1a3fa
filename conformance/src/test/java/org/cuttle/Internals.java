package org.cuttle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Constructor;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.diagnostics.Dump;
import org.cuttle.internal.engine.EngineWorker;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.FragmentSink;
import org.cuttle.internal.frame.FrameReader;
import org.cuttle.internal.frame.FrameSink;
import org.cuttle.internal.frame.Gap;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.group.Subscription;
import org.cuttle.internal.lifecycle.Lifecycle;
import org.cuttle.internal.lifecycle.StallDetector;
import org.cuttle.internal.request.ReplyFuture;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.settings.Resolver;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.StreamHandle;
import org.cuttle.memory.HugePages;
import org.cuttle.transport.Endpoint;

/**
 * All that the suite needs and the public API does not offer. No other class here knows the engine,
 * so moving its classes breaks this one alone. Tests that play a peer also use the wire format's
 * codec.
 */
final class Internals {
  private Internals() {}

  // Settings that no builder method sets.

  interface Lookup {
    List<InetAddress> resolve(String host) throws IOException;
  }

  static void resolveWith(MessengerBuilder builder, Lookup lookup) {
    builder.settings.resolver = lookup::resolve;
  }

  /** Has names looked up on the worker itself, by a resolver that may repeat an answer so long. */
  static MessengerBuilder resolveInPlace(MessengerBuilder builder, Duration cache, Lookup lookup) {
    builder.settings.blockingExecutor = Runnable::run;
    builder.settings.resolver =
        new Resolver() {
          @Override
          public List<InetAddress> resolve(String host) throws IOException {
            return lookup.resolve(host);
          }

          @Override
          public long cacheNanos() {
            return cache.toNanos();
          }
        };
    return builder;
  }

  static MessengerBuilder asTheDoctorsStandIn(MessengerBuilder builder) {
    builder.settings.servesPeers = false;
    return builder;
  }

  static void removeTls(MessengerBuilder builder) {
    builder.settings.tls = null;
  }

  static List<byte[]> secretsOf(MessengerBuilder builder) throws IOException {
    return builder.settings.secrets.read();
  }

  static boolean setsQueueLimit(Policy policy) {
    return policy.values.setsQueueLimit();
  }

  static boolean hasTls(MessengerBuilder builder) {
    return builder.settings.tls != null;
  }

  static void failBulkAllocations(MessengerBuilder builder) {
    builder.settings.allocators =
        allocator ->
            new Allocator() {
              @Override
              public int bulkBytes() {
                return allocator.bulkBytes();
              }

              @Override
              public Block take(int bytes) {
                return allocator.take(bytes);
              }

              @Override
              public Block takeBulk(int bytes) {
                throw new OutOfMemoryError("on purpose");
              }
            };
  }

  static long memoryLimitOf(MessengerBuilder builder) {
    return builder.settings.freeze().memoryBytes;
  }

  static SSLContext contextOf(Tls tls) {
    return tls.config.contexts().get();
  }

  // A messenger.

  static int waitingSessions(Messenger messenger) {
    return messenger.engine.table().waitingSessions().get();
  }

  static long instanceOf(Messenger messenger) {
    return messenger.engine.context().instance();
  }

  static int greetingBytes(Messenger messenger) {
    return first(messenger)
        .handshakes()
        .greeting(new Token(0, 0), 0, 0, InetAddress.getLoopbackAddress())
        .encode()
        .remaining();
  }

  /**
   * Has the first worker stop listening at its next pass. {@link Messenger#stopListening} would
   * wait for that pass, which a simulated messenger makes only when the test steps it.
   */
  static void stopListeningSoon(Messenger messenger) {
    post(messenger, first(messenger).context().drivers()::stopListening);
  }

  /** Runs a task as the engine's own, on the first worker. */
  static void post(Messenger messenger, Runnable task) {
    first(messenger).worker().post(task);
  }

  static void postToEachWorker(Messenger messenger, Runnable task) {
    messenger.engine.workers().forEach(each -> each.worker().post(task));
  }

  // A messenger with no threads.

  static Messenger stepped(MessengerBuilder builder, LongSupplier clock) throws IOException {
    return stepped(builder, clock, new SplittableRandom(builder.settings.name.hashCode()));
  }

  static Messenger stepped(MessengerBuilder builder, LongSupplier clock, SplittableRandom random)
      throws IOException {
    return new Messenger(builder.settings.freeze(), clock::getAsLong, random);
  }

  static int step(Messenger messenger) {
    return messenger.engine.step(first(messenger));
  }

  static void beginClose(Messenger messenger) {
    messenger.engine.beginClose();
  }

  static boolean hasStopped(Messenger messenger) {
    return first(messenger).worker().hasEnded();
  }

  static void free(Messenger messenger) {
    messenger.engine.free();
  }

  static void releaseScratch(Messenger messenger) {
    first(messenger).context().workspace().releaseScratch(_ -> true);
  }

  /** Joins a group, and runs {@code settle} in place of waiting. */
  static Group join(
      Messenger messenger, Address address, Consumer<Datagram> subscriber, Runnable settle)
      throws IOException, InterruptedException {
    Subscription subscription = messenger.engine.groups().subscribe(address);
    Datagram view = new Datagram(subscription);
    settle.run();
    messenger.engine.groups().start(subscription, () -> subscriber.accept(view));
    return new Group(subscription);
  }

  // A messenger in the simulation of services.

  /**
   * Readies a builder for handlers that are modelled on the simulation's one thread.
   *
   * @param memoryBytes may be less than the builder allows, so that small messages reach it
   * @param placeRelease gets the action that frees a concurrent handler's place
   */
  static void modelHandlers(
      MessengerBuilder builder,
      long memoryBytes,
      Set<Integer> rulesOff,
      Consumer<Runnable> placeRelease) {
    builder.settings.memoryBytes = memoryBytes;
    builder.settings.rulesOff = rulesOff;
    builder.settings.placeRelease = placeRelease;
    builder.settings.repliesMayWait = false;
    builder.settings.collector = () -> {};
    builder.settings.blockingExecutor = Runnable::run;
  }

  /** Says that the thread which {@code reader} stands for begins to block for a reply. */
  static void await(CompletableFuture<RetainedMessage> reply, Object reader) {
    ((ReplyFuture) reply).awaitBy(reader);
  }

  /** As the other, for the next message of a stream whose poll has just returned null. */
  static void await(MessageStream stream, Object reader) {
    ((StreamHandle) stream).end.nextMessage().awaitBy(reader);
  }

  static int step(Messenger messenger, int worker) {
    return messenger.engine.step(messenger.engine.workers().get(worker));
  }

  static boolean haveAllWorkersStopped(Messenger messenger) {
    return messenger.engine.workers().stream().allMatch(each -> each.worker().hasEnded());
  }

  /** As {@link Messenger#reconfigure}, for a limit that may be less than that allows. */
  static void setMemoryLimit(Messenger messenger, long bytes) {
    Settings next = messenger.engine.context().settings().copy();
    next.memoryBytes = bytes;
    messenger.engine.reconfigure(next);
  }

  /** Has tokens asked for and judged on links with no TLS, for a fuzzer that must read them. */
  static void setAuthenticator(Messenger messenger, Authenticator authenticator) {
    Settings next = messenger.engine.context().settings().copy();
    next.authenticator = authenticator;
    messenger.engine.context().current().set(next);
  }

  /** Returns {@link org.cuttle.metrics.Counter#MEMORY_IN_USE}, and makes no garbage. */
  static long memoryInUse(Messenger messenger) {
    return messenger.engine.memory().limit().usedBytes();
  }

  static int blocksInUse(Messenger messenger) {
    return messenger.engine.memory().pool().inUse();
  }

  /** As {@link Messenger#dump}, which would wait for workers that have no threads. */
  static String describe(Messenger messenger) {
    StringBuilder out = new StringBuilder(messenger.engine.memory().limit() + "\n");
    for (int worker = 0; worker < messenger.engine.workers().size(); worker++) {
      out.append(Dump.describe(messenger.engine, worker));
    }
    return out.toString();
  }

  /**
   * Has a seed decide how often the fast path is passed over: never, always or now and then. It
   * also turns on the assertions that repeat what the fast path skips.
   */
  static void forceGeneralPath(MessengerBuilder builder, SplittableRandom random) {
    int percent = new int[] {0, 0, 5, 50, 100}[random.nextInt(5)];
    builder.settings.forcesGeneralPath = () -> random.nextInt(100) < percent;
  }

  // A connection.

  static ConnectionStatus statusOf(Connection connection) {
    return ((AsyncConnection) connection).status;
  }

  /** Returns its state machine. */
  static Lifecycle lifecycleOf(Connection connection) {
    return (Lifecycle) statusOf(connection).supervisor.subject();
  }

  /** Evicts a connection's peer, whether or not memory is short. Only its worker may call it. */
  static void evict(Connection connection) {
    try {
      Constructor<StallDetector> detector =
          StallDetector.class.getDeclaredConstructor(Lifecycle.class);
      detector.setAccessible(true);
      detector.newInstance(lifecycleOf(connection)).evict();
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
  }

  static int pendingRequests(Connection connection) {
    return ((AsyncConnection) connection).requests.count();
  }

  static int windowOf(Connection connection) {
    return statusOf(connection).policy().windowBytes();
  }

  static int workerOf(Connection connection) {
    return statusOf(connection).context.index();
  }

  /** Returns the IP address at the other end of its link, or null. */
  static String linkedHost(Connection connection) {
    InetSocketAddress remote =
        CompletableFuture.supplyAsync(lifecycleOf(connection)::linkedTo, connection::execute)
            .join();
    return remote == null ? null : remote.getAddress().getHostAddress();
  }

  static Token tokenOf(Connection connection) {
    return lifecycleOf(connection).token();
  }

  /** Only its worker may call it. */
  static void setToken(Connection connection, Token token) {
    lifecycleOf(connection).join(token);
  }

  /** Runs a task after the writes of the current pass. Only its worker may call it. */
  static void afterWrites(Connection connection, Runnable task) {
    statusOf(connection).context.worker().newFlush(task).request();
  }

  /** As {@link Connection#sendBlocking}, for any kind of send at normal priority. */
  static SendResult sendWithin(Connection connection, Duration timeout, Supplier<SendResult> send)
      throws InterruptedException {
    return ((AsyncConnection) connection)
        .outbox.offerWithin(Circuits.of(Circuits.NORMAL, 0), timeout.toNanos(), send);
  }

  // A group, in a messenger with one worker.

  /** Sends bytes to a group as they are. */
  static void sendRaw(Messenger messenger, Group group, byte[] packet) {
    post(
        messenger,
        () -> {
          try {
            Endpoint endpoint =
                messenger.engine.groups().membershipOf(group.subscription).endpoint();
            endpoint.claim().put(0, packet);
            endpoint.send(null, packet.length);
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  static void forgetMembers(Messenger messenger, Group group) {
    CompletableFuture.runAsync(
            () ->
                messenger
                    .engine
                    .groups()
                    .membershipOf(group.subscription)
                    .receiver()
                    .forgetSilentMembers(Long.MAX_VALUE),
            task -> post(messenger, task))
        .join();
  }

  /** A pool with no messenger, for a {@link FrameReader}. */
  static final class Pool {
    private final BlockPool pool =
        new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});

    FrameReader newReader(FrameSink sink, Checksum checksum) {
      FrameReader reader = new FrameReader(pool, checksum);
      reader.deliverTo(
          sink,
          new FragmentSink() {
            @Override
            public ByteBuffer landing(Header fragment, int length) {
              return ByteBuffer.allocate(length);
            }

            @Override
            public Block landingBlock(Header fragment) {
              throw new UnsupportedOperationException();
            }

            @Override
            public void onLanded(Header fragment, int length) {}

            @Override
            public Gap reserve(Header fragment, int length) {
              throw new UnsupportedOperationException();
            }

            @Override
            public void onCopied(int bytes) {}
          });
      return reader;
    }

    int blocksInUse() {
      return pool.inUse();
    }

    long mappedBytes() {
      return pool.mappedBytes();
    }
  }

  private static EngineWorker first(Messenger messenger) {
    return messenger.engine.workers().getFirst();
  }
}
