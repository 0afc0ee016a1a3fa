package org.cuttle.internal.settings;

import org.cuttle.internal.text.Text;

/**
 * One key and its value, as they were written, but without surrounding spaces, quotes and comments.
 * Immutable.
 *
 * @param place the file and the line's number, or empty if it came from no file
 */
public record Line(String key, String value, String place) {
  static final String IN_QUOTES = "\"[^\"]*\"|'[^']*'|“[^”]*”|‘[^’]*’";

  /** Takes a key and a value that may still have spaces and quotes around them. */
  public static Line of(String key, String value, String place) {
    return new Line(unquote(key), unquote(value), place);
  }

  /** Returns the key without the {@code cuttle.} that may stand in front of it. */
  String bareKey() {
    return key.replaceFirst("(?i)^cuttle[._-]", "");
  }

  /** Returns a sentence about this line, with its place in front. */
  public String complain(String problem) {
    return Text.inert((place.isEmpty() ? "" : place + ": ") + problem);
  }

  private static String unquote(String text) {
    String bare = text.strip();
    return bare.matches(IN_QUOTES) ? bare.substring(1, bare.length() - 1) : bare;
  }
}
