package org.cuttle;

import java.io.IOException;
import java.util.Objects;
import org.cuttle.metrics.Finding;
import org.cuttle.text.Text;

/** Turns failures into words. */
final class Causes {
  private Causes() {}

  /** Returns one inert line: a cause can quote a peer, or its certificate. */
  static String describe(IOException cause) {
    return Text.inert(
        Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName()));
  }

  /** Cuts a message after its first sentence, which is its cause. Any others are its cure. */
  static Finding asFinding(Finding.Level level, String subject, String message, String usualCure) {
    String[] causeAndCure = message.split("\\. (?=[A-Z])", 2);
    return new Finding(
        level, subject, causeAndCure[0], causeAndCure.length > 1 ? causeAndCure[1] : usualCure);
  }

  /** Fills a format with the connection, and then the cause. */
  static IOException explain(String format, Connection connection, IOException cause) {
    return new IOException(format.formatted(connection, describe(cause)), cause);
  }
}
