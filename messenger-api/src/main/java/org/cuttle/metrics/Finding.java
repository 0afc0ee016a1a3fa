package org.cuttle.metrics;

import org.cuttle.internal.text.Text;

/**
 * One thing that {@link org.cuttle.Doctor} has found. Its texts are single lines, for people, and
 * safe to print. Immutable.
 *
 * @param level how much it matters
 * @param subject what was looked at, such as {@code locked memory}
 * @param text what was seen
 * @param cure what to do, or empty if all is well
 */
public record Finding(Level level, String subject, String text, String cure) {
  /** How much a finding matters. Immutable. */
  public enum Level {
    /** All is well. */
    OK,
    /** It works, but could be better. */
    NOTE,
    /** Something will not work. */
    PROBLEM
  }

  /** Escapes any control characters in the texts. */
  public Finding {
    subject = Text.inert(subject);
    text = Text.inert(text);
    cure = Text.inert(cure);
  }

  /** Returns a finding that needs no cure. */
  public static Finding ok(String subject, String text) {
    return new Finding(Level.OK, subject, text, "");
  }

  /** Returns a finding about something that works, but could be better. */
  public static Finding note(String subject, String text, String cure) {
    return new Finding(Level.NOTE, subject, text, cure);
  }

  /** Returns a finding about something that will not work. */
  public static Finding problem(String subject, String text, String cure) {
    return new Finding(Level.PROBLEM, subject, text, cure);
  }
}
