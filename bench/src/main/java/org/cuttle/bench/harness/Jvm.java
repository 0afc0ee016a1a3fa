package org.cuttle.bench.harness;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Starts this benchmark's classes in JVMs of their own. */
public final class Jvm {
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
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "-Darrow.enable_unsafe_memory_access=true",
          "-Dagrona.disable.bounds.checks=true",
          "-Dorg.slf4j.simpleLogger.log.org.apache.arrow=error",
          "-Dorg.slf4j.simpleLogger.log.org.cuttle=error");

  private static final int EXIT_SECONDS = 5;

  private Jvm() {}

  public static Dialogue start(Class<?> main, Object... arguments) throws IOException {
    return start(Build.CURRENT, main, arguments);
  }

  /** Closing the result ends the process, by force if it does not end by itself. */
  public static Dialogue start(Build build, Class<?> main, Object... arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(FLAGS);
    command.addAll(List.of("-cp", build.classPath(main), main.getName()));
    Stream.of(arguments).map(String::valueOf).forEach(command::add);
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    return new Dialogue(
        main.getSimpleName() + " " + Dialogue.line(arguments),
        process.getInputStream(),
        process.getOutputStream(),
        () ->
            process
                .onExit()
                .completeOnTimeout(process, EXIT_SECONDS, TimeUnit.SECONDS)
                .join()
                .destroyForcibly());
  }
}
