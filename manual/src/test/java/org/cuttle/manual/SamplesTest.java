package org.cuttle.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.grpc.BindableService;
import io.grpc.CallCredentials;
import io.grpc.Metadata;
import io.grpc.protobuf.services.HealthStatusManager;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.arrow.flight.FlightProducer;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.PublishedRegion;
import org.cuttle.RegisteredMemory;
import org.cuttle.RetainedMessage;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Compiles and runs every Java sample of the manual and the Javadoc that is not a whole program.
 */
public class SamplesTest {
  private static final Pattern SNIPPET =
      Pattern.compile("(?s)\\{@snippet :\n(.*?)\n \\* }\n \\*[/\n]");
  private static final String IMPORTS =
      Stream.of(
              "io.grpc",
              "java.io",
              "java.nio",
              "java.nio.file",
              "java.time",
              "java.util",
              "java.util.concurrent",
              "org.apache.arrow.flight",
              "org.cuttle",
              "org.cuttle.grpc",
              "org.cuttle.memory",
              "org.cuttle.transport",
              "org.cuttle.transport.fault",
              "org.cuttle.transport.memory")
          .map(each -> "import " + each + ".*;")
          .collect(Collectors.joining());

  @TempDir Path directory;

  /**
   * What a sample may use without declaring it. Its groups are in memory, so no multicast is sent.
   */
  public abstract static class Sample {
    public static final int OK = 0;
    public static final int WRITE = 1;
    public static final int READ = 2;
    public static final int WHO_IS_THERE = 2;
    public static final int HERE_I_AM = 3;

    public final byte[] header = new byte[8];
    public final byte[] bytes = new byte[64];
    public final Envelope envelope = new Envelope(WRITE);
    public final MemorySegment segment = Arena.ofAuto().allocate(MIB);
    public final Queue<Long> freePages = new ConcurrentLinkedQueue<>();
    public final Set<Object> banned = Set.of();
    public final long position = 0;
    public final int length = 4096;
    public final int port = 0;
    public final MeterRegistry registry = new SimpleMeterRegistry();
    public final BindableService store = new HealthStatusManager().getHealthService();
    public final BufferAllocator allocator = new RootAllocator();
    public final FlightProducer producer = new NoOpFlightProducer();
    public final ExecutorService executor = ForkJoinPool.commonPool();
    public final CallCredentials callCredentials =
        new CallCredentials() {
          @Override
          public void applyRequestMetadata(RequestInfo call, Executor on, MetadataApplier applier) {
            applier.apply(new Metadata());
          }
        };
    public Messenger messenger;
    public Address address;
    public Connection connection;
    public List<Connection> replicas;
    public Message request;
    public byte[] handleBytes;
    public FileChannel file;
    public Path settingsFile;
    public Path secretFile;
    public Path certificate;
    public Path key;
    public Path authorities;

    private static final int MIB = 1 << 20;

    public abstract void run() throws Exception;
  }

  @Test
  void everySampleCompilesAndRuns() throws Exception {
    List<String> samples = new ArrayList<>(snippets());
    for (Path page : Manual.pages()) {
      Manual.listings(Manual.read(page)).stream()
          .filter(each -> each.language().equals("java") && each.program() == null)
          .forEach(each -> samples.add(each.text()));
    }
    assertThat(samples).hasSizeGreaterThan(15);
    StringBuilder source = new StringBuilder(IMPORTS + "public class Samples {");
    for (int i = 0; i < samples.size(); i++) {
      source.append(
          "public static class S%d extends org.cuttle.manual.SamplesTest.Sample { public void run() throws Exception {\n%s\n}}"
              .formatted(i, samples.get(i)));
    }
    Manual.compile(directory, "Samples", source + "}");
    Manual.makeCertificate(directory);
    try (URLClassLoader loader =
        new URLClassLoader(new URL[] {directory.toUri().toURL()}, getClass().getClassLoader())) {
      for (int i = 0; i < samples.size(); i++) {
        Sample sample = (Sample) loader.loadClass("Samples$S" + i).getConstructor().newInstance();
        assertThatCode(() -> run(sample)).as("%s", samples.get(i)).doesNotThrowAnyException();
      }
    }
  }

  private static List<String> snippets() throws IOException {
    List<String> snippets = new ArrayList<>();
    // Only the sources are walked, because other modules' builds change their target directories.
    try (DirectoryStream<Path> modules =
        Files.newDirectoryStream(Manual.ROOT, each -> Files.exists(each.resolve("src/main")))) {
      for (Path module : modules) {
        try (Stream<Path> files = Files.walk(module.resolve("src/main"))) {
          files
              .filter(each -> each.toString().endsWith(".java"))
              .flatMap(each -> SNIPPET.matcher(Manual.read(each)).results())
              .forEach(each -> snippets.add(each.group(1).replaceAll("(?m)^ \\*", "")));
        }
      }
    }
    assertThat(snippets).isNotEmpty();
    return snippets;
  }

  private void run(Sample sample) throws Exception {
    BlockingQueue<RetainedMessage> requests = new LinkedBlockingQueue<>();
    Dispatcher keepsTheFirst =
        (_, message) -> {
          if (message.type() == -1) {
            requests.add(message.retain());
          } else if (message.isRequest()) {
            message.reply(new Envelope(Sample.OK));
          }
        };
    try (Messenger messenger =
            Messenger.builder("sample")
                .transport(new InMemoryNetwork("udp"))
                .bind("tcp://127.0.0.1:0")
                .dispatcher(keepsTheFirst)
                .start();
        FileChannel file =
            FileChannel.open(Files.write(directory.resolve("file"), new byte[sample.length]))) {
      sample.messenger = messenger;
      sample.address = messenger.address();
      sample.connection = messenger.connect(sample.address);
      sample.replicas = List.of(sample.connection);
      sample.file = file;
      sample.settingsFile =
          Files.writeString(
              directory.resolve("settings"),
              Manual.read("docs/reference/settings.md")
                  .replaceFirst("(?s).*```properties\n(.*?)```.*", "$1"));
      sample.secretFile =
          Files.writeString(directory.resolve("secret"), "a secret of 16 characters or more");
      sample.certificate = directory.resolve("server.pem");
      sample.key = directory.resolve("server.key");
      sample.authorities = sample.certificate;
      var _ = sample.connection.request(new Envelope(-1), Duration.ofMinutes(1));
      try (RetainedMessage request = requests.take()) {
        sample.request = request;
        try (RegisteredMemory pages = messenger.allocateRegistered(1 << 20)) {
          sample.handleBytes =
              pages
                  .publish(request.connection(), PublishedRegion.Access.READ_WRITE)
                  .handle()
                  .toArray();
          sample.run();
        }
      }
    }
  }
}
