package org.cuttle.grpc;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A JVM that runs one of the tests' programs, with this JVM's options. Closing it kills it. */
final class Child implements AutoCloseable {
  /** The variable that passes the usual certificate on. */
  static final String CERTIFICATE = "TEST_CERTIFICATE";

  private final Process process;
  private final BufferedReader output;

  Child(Class<?> main, String... arguments) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.add("-XX:TieredStopAtLevel=1");
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    command.addAll(List.of(arguments));
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
    builder.environment().put(CERTIFICATE, Certificates.usual().toString());
    process = builder.start();
    output = process.inputReader();
  }

  String readLine() throws IOException {
    return output.readLine();
  }

  /** Sends an empty line, and returns the answer. */
  String ask() throws IOException {
    process.getOutputStream().write('\n');
    process.getOutputStream().flush();
    return readLine();
  }

  void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }
}
