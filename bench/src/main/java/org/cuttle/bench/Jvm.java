package org.cuttle.bench;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Starts this benchmark's classes in JVMs of their own. */
final class Jvm {
  /**
   * The young generation is touched in advance, as in a service that has run for a while. Netty is
   * faster with Unsafe, which it leaves alone on JDK 25 unless it is allowed. The rest is Aeron's.
   */
  private static final List<String> FLAGS =
      List.of(
          "-XX:+UseParallelGC",
          "-Xms256m",
          "-Xmn128m",
          "-XX:+AlwaysPreTouch",
          "--sun-misc-unsafe-memory-access=allow",
          "-Dio.netty.noUnsafe=false",
          "-Dio.grpc.netty.shaded.io.netty.noUnsafe=false",
          "-Dorg.apache.ratis.thirdparty.io.netty.noUnsafe=false",
          "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
          "-Dagrona.disable.bounds.checks=true",
          "-Dorg.slf4j.simpleLogger.log.org.cuttle=error");

  private Jvm() {}

  static Process start(Class<?> main, List<String> arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(FLAGS);
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    command.addAll(arguments);
    return new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
  }

  /** Sends it a line, and returns its answer, or null if it has ended. */
  static @Nullable String ask(Process process, Object line) throws IOException {
    process.outputWriter().append(line + "\n").flush();
    return process.inputReader().readLine();
  }
}
