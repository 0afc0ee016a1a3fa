package org.cuttle.manual;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Finds the manual's pages and listings, and compiles and starts those. Any thread may call it. */
final class Manual {
  static final Path ROOT = Path.of("..");

  /** The first line of a whole program names its file. */
  private static final Pattern FILE_NAME = Pattern.compile("\\A// (?:\\S*/)?(\\w+)\\.java\n");

  /** A fenced block of a page. */
  record Listing(String language, String text) {
    /** Returns the name of its class if it is a whole program, and otherwise null. */
    String program() {
      Matcher name = FILE_NAME.matcher(text);
      return language.equals("java") && name.find() ? name.group(1) : null;
    }
  }

  private Manual() {}

  /** Returns the pages, which are the Markdown files at the top and under docs. */
  static List<Path> pages() throws IOException {
    try (Stream<Path> top = Files.list(ROOT);
        Stream<Path> docs = Files.walk(ROOT.resolve("docs"))) {
      return Stream.concat(top, docs).filter(each -> each.toString().endsWith(".md")).toList();
    }
  }

  static String read(String page) {
    return read(ROOT.resolve(page));
  }

  static String read(Path file) {
    try {
      return Files.readString(file);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static List<Listing> listings(String page) {
    return Pattern.compile("(?ms)^```(\\w*)\n(.*?)^```$")
        .matcher(page)
        .results()
        .map(each -> new Listing(each.group(1), each.group(2)))
        .toList();
  }

  /** Compiles one class into {@code directory}, and fails if the compiler has anything to say. */
  static void compile(Path directory, String name, String source) throws IOException {
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    Path file = Files.writeString(directory.resolve(name + ".java"), source);
    ToolProvider.getSystemJavaCompiler()
        .run(null, null, errors, "-proc:none", "-cp", classPath(directory), file.toString());
    assertThat(errors.toString(UTF_8)).isEmpty();
  }

  /** Returns a JVM that is ready to start in {@code directory}, and logs to a file there. */
  static ProcessBuilder java(Path directory, List<String> classAndArguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-cp", classPath(directory)));
    command.addAll(classAndArguments);
    return new ProcessBuilder(command)
        .directory(directory.toFile())
        .redirectError(ProcessBuilder.Redirect.appendTo(directory.resolve("log").toFile()));
  }

  /** Runs a program to its end, which must be a success, and returns what it has printed. */
  static String outputOf(ProcessBuilder program) throws IOException, InterruptedException {
    Path directory = program.directory().toPath();
    Path output = directory.resolve("output");
    Process process = program.redirectOutput(output.toFile()).start();
    try {
      assertThat(process.waitFor()).as(() -> read(directory.resolve("log"))).isZero();
      return read(output);
    } finally {
      process.destroyForcibly();
    }
  }

  /** Makes server.pem and server.key in {@code directory}, with the command of the recipes. */
  static void makeCertificate(Path directory) throws IOException, InterruptedException {
    Listing command =
        listings(read("docs/recipes.md")).stream()
            .filter(each -> each.text().startsWith("openssl"))
            .findFirst()
            .orElseThrow();
    outputOf(
        new ProcessBuilder("sh", "-c", command.text())
            .directory(directory.toFile())
            .redirectError(directory.resolve("log").toFile()));
  }

  private static String classPath(Path directory) {
    return directory + ":" + System.getProperty("java.class.path");
  }
}
