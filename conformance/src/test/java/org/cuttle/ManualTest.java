package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.cuttle.transport.memory.InMemoryNetwork;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Compiles and runs every Java sample in the manual and the Javadoc, and checks the settings page.
 */
public class ManualTest {
  static final Path ROOT = Path.of("..");
  private static final Pattern SAMPLE =
      Pattern.compile("(?s)```java\n(.*?)```|\\{@snippet :\n(.*?)\n \\* }\n \\*[/\n]");
  private static final String IMPORTS =
      Stream.of(
              "java.io",
              "java.nio",
              "java.nio.file",
              "java.time",
              "java.util",
              "java.util.concurrent",
              "org.cuttle",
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
    List<String> samples;
    try (Stream<Path> files = Files.walk(ROOT)) {
      samples =
          files
              .filter(
                  each ->
                      each.toString()
                          .matches("\\.\\./(README\\.md|docs/.*\\.md|[\\w-]+/src/main/.*\\.java)"))
              .flatMap(each -> SAMPLE.matcher(read(each)).results())
              .map(
                  each ->
                      each.group(1) != null
                          ? each.group(1)
                          : each.group(2).replaceAll("(?m)^ \\*", ""))
              .toList();
    }
    assertThat(samples).hasSizeGreaterThan(15);
    StringBuilder source = new StringBuilder(IMPORTS + "public class Samples {");
    for (int i = 0; i < samples.size(); i++) {
      source.append(
          "public static class S%d extends ManualTest.Sample { public void run() throws Exception {\n%s\n}}"
              .formatted(i, samples.get(i)));
    }
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    ToolProvider.getSystemJavaCompiler()
        .run(
            null,
            null,
            errors,
            "-proc:none",
            Files.writeString(directory.resolve("Samples.java"), source + "}").toString());
    assertThat(errors.toString(UTF_8)).isEmpty();
    try (URLClassLoader loader =
        new URLClassLoader(new URL[] {directory.toUri().toURL()}, getClass().getClassLoader())) {
      for (int i = 0; i < samples.size(); i++) {
        Sample sample = (Sample) loader.loadClass("Samples$S" + i).getConstructor().newInstance();
        assertThatCode(() -> run(sample)).as("%s", samples.get(i)).doesNotThrowAnyException();
      }
    }
  }

  @Test
  void theFirstSampleHasAtMostTwelveLines() {
    assertThat(
            SAMPLE
                .matcher(read(ROOT.resolve("README.md")))
                .results()
                .findFirst()
                .orElseThrow()
                .group(1)
                .lines())
        .hasSizeLessThanOrEqualTo(12);
  }

  @Test
  void theSettingsPageHasEveryKeyWithItsDefault() {
    String page = read(ROOT.resolve("docs/settings.md"));
    Map<String, String> defaults =
        new HashMap<>(Messenger.builder("the builder's").maxHandshakes(1024).settings());
    defaults.put("memoryLimit", "from the machine");
    assertThat(
            Pattern.compile("(?m)^\\| `(\\w+)`( †)? \\| `?([^|`]+)`? \\|")
                .matcher(page.substring(page.indexOf("## Keys")))
                .results()
                .map(row -> row.group(1) + " " + (row.group(2) != null) + " " + row.group(3)))
        .containsExactlyElementsOf(
            Internals.settingKeys().entrySet().stream()
                .map(
                    each ->
                        each.getKey() + " " + each.getValue() + " " + defaults.get(each.getKey()))
                .toList());
    for (Method method : MessengerBuilder.class.getDeclaredMethods()) {
      if (Modifier.isPublic(method.getModifiers())
          && method.getReturnType() == MessengerBuilder.class) {
        assertThat(page).contains("`" + method.getName() + "`");
      }
    }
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
              read(ROOT.resolve("docs/settings.md"))
                  .replaceFirst("(?s).*```properties\n(.*?)```.*", "$1"));
      Authority.TRUSTED.issue("CN=osd.1").writeTo(directory);
      sample.secretFile = Files.writeString(directory.resolve("secret"), SecretTest.OLD);
      sample.certificate = directory.resolve("cert.pem");
      sample.key = directory.resolve("key.pem");
      sample.authorities = directory.resolve("ca.pem");
      var _ = sample.connection.request(new Envelope(-1), Rig.PATIENCE);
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

  private static String read(Path file) {
    try {
      return Files.readString(file);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
