package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.cuttle.Address;

/** One of the programs in a process of its own, as a user runs it. */
final class Program implements AutoCloseable {
  final Process process;
  private final Path errors = Files.createTempFile("cuttle", ".err");

  Program(String arguments) throws IOException {
    this(List.of(), "256m", arguments);
  }

  Program(List<String> prefix, String heap, String arguments) throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of("-Xmx" + heap, "-XX:+UseSerialGC", "--enable-native-access=ALL-UNNAMED", "-cp"));
    command.addAll(List.of(System.getProperty("java.class.path"), Main.class.getName()));
    command.addAll(List.of(arguments.split(" ", -1)));
    process = new ProcessBuilder(command).redirectError(errors.toFile()).start();
  }

  Address listeningOn() throws IOException {
    String line = process.inputReader().readLine();
    assertThat(line).startsWith("listening on ");
    return Address.parse(line.substring("listening on ".length()));
  }

  List<String> output() {
    return process.inputReader().lines().toList();
  }

  /** Returns the fields of the one JSON object that is all its output. */
  Map<String, String> json() {
    List<String> lines = output();
    assertThat(lines).singleElement().asString().matches("\\{(\"\\w+\":(\"\\w+\"|[\\d.]+),?)+}");
    Map<String, String> fields = new LinkedHashMap<>();
    for (Matcher field = Pattern.compile("\"(\\w+)\":\"?([\\w.]+)").matcher(lines.getFirst());
        field.find(); ) {
      fields.put(field.group(1), field.group(2));
    }
    return fields;
  }

  int status() throws InterruptedException {
    return process.waitFor();
  }

  List<String> errors() throws IOException {
    return Files.readAllLines(errors);
  }

  @Override
  public void close() throws IOException {
    process.destroyForcibly().onExit().join();
    List<String> logged = Files.exists(errors) ? errors() : List.of();
    Files.deleteIfExists(errors);
    assertThat(logged).noneMatch(line -> line.contains("has failed, and ends the connections"));
  }
}
