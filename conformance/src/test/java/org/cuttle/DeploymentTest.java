package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/**
 * Cuttle in the runtimes, jars and class loaders that it is deployed in. The script for packages
 * adds shading and jlink.
 */
class DeploymentTest {
  private static final List<String> PATH =
      List.of(System.getProperty("java.class.path").split(File.pathSeparator, -1));

  /** Uses only the JDK and Cuttle. It gives a warning, and prints the transport that answered. */
  public static final class Probe {
    private Probe() {}

    public static void main(String[] args) throws Exception {
      try (Messenger node =
          Messenger.builder("probe")
              .bind("tcp://127.0.0.1:0")
              .dispatcher((_, request) -> request.reply(Envelope.of(request)))
              .start()) {
        Connection connection = node.connect(node.address());
        connection.requestBlocking(new Envelope(0), Duration.ofSeconds(30)).close();
        System.out.println("answered over " + connection.transport().orElseThrow());
        node.connect("tcp://127.0.0.1:1", Policy.lossyClient())
            .awaitConnected(Duration.ofSeconds(30));
      } catch (IOException refused) {
        System.out.println("done");
      }
    }
  }

  private static List<String> pathWithout(String pattern) {
    return PATH.stream().filter(each -> !Pattern.compile(pattern).matcher(each).find()).toList();
  }

  private static String probe(List<String> path, String... options) throws Exception {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of(options));
    command.addAll(List.of("-cp", String.join(File.pathSeparator, path), Probe.class.getName()));
    String output =
        new String(
            new ProcessBuilder(command)
                .redirectErrorStream(true)
                .start()
                .getInputStream()
                .readAllBytes(),
            UTF_8);
    assertThat(output).contains("answered over tcp", "done").doesNotContain("Exception");
    return output;
  }

  @Test
  void itLogsToSlf4jWithNoBridgeAndOtherwiseToTheJdk() throws Exception {
    assertThat(probe(pathWithout("jdk-platform"), "-Dorg.slf4j.simpleLogger.showLogName=true"))
        .contains("WARN org.cuttle.Connection - Cannot connect");
    assertThat(probe(pathWithout("slf4j-(?!api)"))).contains("WARNING: Cannot connect");
  }

  @Test
  void itNeedsNoModuleButTheBaseAndNoSlf4j() throws Exception {
    assertThat(probe(pathWithout("slf4j"), "--limit-modules", "java.base"))
        .contains("WARNING: Cannot connect");
  }

  @Test
  void transportsAreFoundInAPlugInsLoaderAndWithNoListOfServices() throws Exception {
    List<URL> urls = new ArrayList<>();
    for (String each : PATH) {
      urls.add(Path.of(each).toUri().toURL());
    }
    try (URLClassLoader plugIn =
        new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader()) {
          @Override
          public Enumeration<URL> findResources(String name) throws IOException {
            return name.contains("org.cuttle")
                ? Collections.emptyEnumeration()
                : super.findResources(name);
          }
        }) {
      Object builder =
          plugIn
              .loadClass(Messenger.class.getName())
              .getMethod("builder", String.class)
              .invoke(null, "plug-in");
      for (String scheme : List.of("tcp", "rdma", "shm")) {
        builder
            .getClass()
            .getMethod("bind", String.class)
            .invoke(builder, scheme + "://127.0.0.1:0");
      }
      assertThat(builder.getClass().getMethod("settings").invoke(builder).toString())
          .contains("tcp://", "rdma://", "shm://");
    }
  }
}
