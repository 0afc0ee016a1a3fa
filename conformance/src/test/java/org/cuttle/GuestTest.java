package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.IOException;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.cuttle.memory.Chunk;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Cuttle leaves its JVM as it found it. Each case runs in a JVM of its own. */
class GuestTest {
  private static final String NATIVE = "--enable-native-access=ALL-UNNAMED";
  private static final String NO_NATIVE = "--illegal-native-access=deny";
  private static final int MIB = 1 << 20;

  @Test
  void aHandlerMayExitWhileAShutdownHookCloses() throws Exception {
    run(GuestTest.class, "exit");
  }

  /** The JDK's own caches hold a loader softly, so the JVM is told to clear those at once. */
  @Test
  void aThreadThatUsedADiscardedClassLoaderDoesNotKeepIt() throws Exception {
    run(GuestTest.class, "unload", NATIVE, "-XX:SoftRefLRUPolicyMSPerMB=0");
  }

  @ParameterizedTest
  @ValueSource(strings = {NATIVE, NO_NATIVE})
  void messengersComeAndGoWithNoCollectionAndLittleDirectMemory(String access) throws Exception {
    run(GuestTest.class, "reopen", access, "-XX:+DisableExplicitGC", "-XX:MaxDirectMemorySize=10m");
  }

  @Test
  void theApplicationKeepsMostDirectMemoryAndNothingForcesACollection() throws Exception {
    run(GuestTest.class, "divide", "-XX:MaxDirectMemorySize=64m", "-XX:+UseSerialGC", "-Xmn256m");
  }

  @Test
  void tlsWorksWhereTheJvmAcceptsLargeFragments() throws Exception {
    run(GuestTest.class, "tls", "-Djsse.SSLEngine.acceptLargeFragments=true");
  }

  /** Runs a class's {@code main} in a new JVM, which must end with the status 0. */
  static void run(Class<?> main, String argument, String... options) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-ea", "-Xmx512m", "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of(options));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName(), argument));
    Path output = Files.createTempFile("cuttle", ".log");
    Process process =
        new ProcessBuilder(command)
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      boolean ended = process.waitFor(Rig.PATIENCE.toSeconds() * 2, TimeUnit.SECONDS);
      assertThat(ended && process.exitValue() == 0).as(Files.readString(output)).isTrue();
    } finally {
      process.destroyForcibly();
      Files.delete(output);
    }
  }

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "exit" -> exitInAHandler();
      case "unload" -> unload();
      case "reopen" -> reopen();
      case "divide" -> divideDirectMemory();
      default -> echo(Messenger.builder("tls").tls(Authority.usual()), "tcp");
    }
  }

  private static void exitInAHandler() throws Exception {
    Messenger messenger =
        Messenger.builder("exiting")
            .closeTimeout(Duration.ZERO)
            .dispatcher((_, _) -> System.exit(0))
            .start();
    Runtime.getRuntime().addShutdownHook(new Thread(messenger::close));
    messenger.self().send(new Envelope(0));
    Thread.sleep(Duration.ofSeconds(20)); // The JVM ends long before this does.
    Runtime.getRuntime().halt(1);
  }

  /** What an application does in a class loader of its own. */
  public static final class PlugIn {
    /**
     * Cuttle watches a reply that is never closed, and this one stays reachable from the loader.
     */
    static RetainedMessage unclosed;

    private PlugIn() {}

    public static void use() throws Exception {
      for (String scheme : List.of("tcp", "shm")) {
        echo(
            Messenger.builder("plug-in")
                .tls(Authority.usual())
                .jmx(true)
                .leakDetection(true)
                .pinWorkers(0)
                .dispatchOnVirtualThreads(),
            scheme);
      }
      try (Messenger forgetful =
          Messenger.builder("forgetful")
              .bind("tcp://127.0.0.1:0")
              .dispatcher((_, request) -> request.reply(Envelope.of(request)))
              .start()) {
        unclosed =
            forgetful
                .connect(forgetful.address())
                .requestBlocking(Rig.message(1, 200_000), Rig.PATIENCE);
      }
      InMemoryNetwork network = new InMemoryNetwork("memory");
      try (Messenger member = Messenger.builder("member").transport(network).start();
          Group group = member.join("memory://239.1.2.3:7000", (_, _) -> {})) {
        group.publish(0, new byte[1]);
      }
    }
  }

  private static void unload() throws Exception {
    WeakReference<ClassLoader> discarded = useAndDiscardALoader();
    Rig.await(
        "the class loader to be collected",
        () -> {
          System.gc();
          return discarded.refersTo(null);
        });
  }

  private static WeakReference<ClassLoader> useAndDiscardALoader() throws Exception {
    List<URL> urls = new ArrayList<>();
    for (String each : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
      urls.add(Path.of(each).toUri().toURL());
    }
    Thread thread = Thread.currentThread();
    ClassLoader usual = thread.getContextClassLoader();
    try (URLClassLoader loader =
        new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
      thread.setContextClassLoader(loader);
      loader.loadClass(PlugIn.class.getName()).getMethod("use").invoke(null);
      return new WeakReference<>(loader);
    } finally {
      thread.setContextClassLoader(usual);
    }
  }

  /** The closed messengers stay reachable, so no collection could free their memory. */
  private static void reopen() throws Exception {
    List<Messenger> closed = new ArrayList<>();
    for (int round = 0; round < 4; round++) {
      closed.add(echo(Messenger.builder("brief"), "tcp"));
    }
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"))) {
      MessengerBuilder late =
          Messenger.builder("late").bind("tcp://127.0.0.1:" + taken.getLocalPort());
      assertThatThrownBy(late::start).isInstanceOf(IOException.class);
    }
    Messenger messenger = Messenger.builder("holding").start();
    ByteBuffer stale;
    try (messenger;
        Chunk chunk = messenger.memory().receive().takeChunk()) {
      stale = chunk.writeLong(7).readable().asByteBuffer();
      messenger.close();
      assertThat(chunk.readLong()).isEqualTo(7);
    }
    assertThatThrownBy(() -> stale.get(0)).isInstanceOf(IllegalStateException.class);
    assertThat(messenger.memory().send().takeChunk()).isNull();
    try (Messenger last = Messenger.builder("last").start()) {
      assertThat(last.memory().send().base())
          .as("the one direct buffer that fits")
          .isEqualTo(closed.getFirst().memory().send().base());
    }
  }

  private static void divideDirectMemory() throws Exception {
    ByteBuffer own;
    try (Messenger first = Messenger.builder("first").start();
        Messenger second = Messenger.builder("second").start()) {
      fillPool(first);
      fillPool(second);
      assertThat(directBytes()).isBetween(12L * MIB, 17L * MIB);
      own = ByteBuffer.allocateDirect(47 * MIB);
    }
    try {
      echo(Messenger.builder("crowded").sendMemory(3 * MIB), "tcp");
    } finally {
      Reference.reachabilityFence(own);
    }
    assertThat(ManagementFactory.getGarbageCollectorMXBeans())
        .filteredOn(collector -> collector.getName().equals("MarkSweepCompact"))
        .extracting(GarbageCollectorMXBean::getCollectionCount)
        .containsExactly(0L);
  }

  private static void fillPool(Messenger messenger) {
    Stream.generate(() -> messenger.allocate(MIB)).limit(80).toList().forEach(DataBuffer::close);
  }

  private static long directBytes() {
    return ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
        .filter(pool -> pool.getName().equals("direct"))
        .mapToLong(BufferPoolMXBean::getTotalCapacity)
        .sum();
  }

  /** Starts a messenger, has it call itself through a transport, and returns it closed. */
  private static Messenger echo(MessengerBuilder builder, String scheme) throws Exception {
    try (Messenger messenger =
        builder
            .bind(scheme + "://127.0.0.1:0")
            .dispatcher(
                (_, message) -> {
                  if (message.type() == 1) {
                    message.reply(Envelope.of(message));
                  }
                })
            .start()) {
      Connection connection = messenger.connect(messenger.address());
      connection.send(0, new byte[1]);
      try (RetainedMessage reply =
          connection.requestBlocking(Rig.message(1, 200_000), Rig.PATIENCE)) {
        assertThat(Rig.isIntact(reply)).isTrue();
      }
      return messenger;
    }
  }
}
