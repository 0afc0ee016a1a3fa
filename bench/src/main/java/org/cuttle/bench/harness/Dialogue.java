package org.cuttle.bench.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Talks to another process of the benchmark. Each question is a line of words, and gets a line in
 * answer. One thread at a time may use it.
 */
public final class Dialogue implements AutoCloseable {
  /**
   * Every process answers this itself: has its compiler been quiet since the last such question?
   */
  private static final String QUIET = "quiet";

  /** What the other process does with a question. */
  public interface Answerer {
    Object answer(List<String> words) throws Exception;
  }

  /** The other process has failed, and has said why on its own standard error. */
  public static final class EndedException extends RuntimeException {
    EndedException(String name) {
      super(name + " has ended without an answer");
    }
  }

  private final String name;
  private final BufferedReader in;
  private final PrintStream out;
  private final Runnable awaitEnd;

  public Dialogue(String name, InputStream in, OutputStream out, Runnable awaitEnd) {
    this.name = name;
    this.in = new BufferedReader(new InputStreamReader(in, UTF_8));
    this.out = new PrintStream(out, true, UTF_8);
    this.awaitEnd = awaitEnd;
  }

  /**
   * For the other process: answers the questions on its standard input. It ends the process after
   * the last of them, or if an answer fails, whatever threads are still running.
   */
  public static void answerAll(Answerer answerer) {
    try {
      JitWatch jit = new JitWatch();
      answerAll(
          System.in,
          System.out,
          words -> words.getFirst().equals(QUIET) ? jit.hasBeenQuiet() : answerer.answer(words));
      System.exit(0);
    } catch (Throwable e) {
      e.printStackTrace(System.err);
      System.exit(1);
    }
  }

  /** Answers questions until the input ends. */
  public static void answerAll(InputStream questions, OutputStream answers, Answerer answerer)
      throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(questions, UTF_8));
    PrintStream out = new PrintStream(answers, true, UTF_8);
    for (String line; (line = in.readLine()) != null; ) {
      out.println(answerer.answer(List.of(line.split(" ", -1))));
    }
  }

  /** Returns words as a line, for a question or an answer. */
  public static String line(Object... words) {
    return Stream.of(words).map(String::valueOf).collect(Collectors.joining(" "));
  }

  public String ask(Object... words) {
    out.println(line(words));
    try {
      String answer = in.readLine();
      if (answer == null) {
        throw new EndedException(name);
      }
      return answer;
    } catch (IOException e) {
      throw new UncheckedIOException(name + " cannot be reached", e);
    }
  }

  public long askLong(Object... words) {
    return Long.parseLong(ask(words));
  }

  public double[] askNumbers(Object... words) {
    return Stream.of(ask(words).split(" ", -1)).mapToDouble(Double::parseDouble).toArray();
  }

  /** Returns whether the compilers of both have been quiet since the last call. It asks both. */
  public static boolean areQuiet(Dialogue one, Dialogue other) {
    boolean first = Boolean.parseBoolean(one.ask(QUIET));
    return Boolean.parseBoolean(other.ask(QUIET)) && first;
  }

  @Override
  public void close() {
    out.close();
    awaitEnd.run();
  }
}
