package org.cuttle.internal.frame;

import java.util.random.RandomGenerator;

/** A session's random name. Knowing it is what lets a peer resume the session. */
public record Token(long high, long low) {
  public static Token random(RandomGenerator random) {
    return new Token(random.nextLong(), random.nextLong());
  }

  /** Returns a second name, for the accepting end when a messenger has dialled itself. */
  public Token twin() {
    return new Token(~high, low);
  }

  @Override
  public String toString() {
    return "Token[secret]";
  }
}
