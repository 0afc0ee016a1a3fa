package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;

/** What is logged while it is open. */
final class Log implements AutoCloseable {
  private final PrintStream original = System.err;
  private final ByteArrayOutputStream lines = new ByteArrayOutputStream();

  Log() {
    System.setErr(new PrintStream(lines, true, UTF_8));
  }

  String text() {
    return lines.toString(UTF_8);
  }

  void await(String part) {
    Rig.await("'" + part + "' in the log", () -> text().contains(part));
  }

  @Override
  public void close() {
    System.setErr(original);
    original.print(text());
  }
}
