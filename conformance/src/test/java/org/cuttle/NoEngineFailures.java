package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintStream;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Fails any test during which an engine logs a failure of its own, however its messenger was made.
 * JUnit finds this by itself. A test that provokes such a failure says so with {@link Expected}.
 */
public final class NoEngineFailures implements BeforeEachCallback, AfterEachCallback {
  /** Marks a test. What it takes from {@link Rig#engineFailures} is then all that may fail. */
  @Retention(RetentionPolicy.RUNTIME)
  @interface Expected {}

  private PrintStream original;
  private final Queue<String> failures = new ConcurrentLinkedQueue<>();

  @Override
  public void beforeEach(ExtensionContext test) {
    failures.clear();
    original = System.err;
    System.setErr(
        new PrintStream(original, true, UTF_8) {
          @Override
          public void print(String text) {
            if (text.contains("has failed, and ends the connections")) {
              failures.add(text);
            }
            super.print(text);
          }
        });
  }

  @Override
  public void afterEach(ExtensionContext test) {
    System.setErr(original);
    boolean expected = test.getRequiredTestMethod().isAnnotationPresent(Expected.class);
    assertThat(!failures.isEmpty())
        .as("whether an engine failed: %s", failures)
        .isEqualTo(expected);
  }
}
