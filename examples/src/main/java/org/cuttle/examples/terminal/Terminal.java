package org.cuttle.examples.terminal;

import java.io.Console;
import java.util.Optional;

/** Tells whether this process runs on a terminal, where a line of progress can be redrawn. */
public final class Terminal {
  private Terminal() {}

  public static boolean isAttached() {
    return Optional.ofNullable(System.console()).filter(Console::isTerminal).isPresent();
  }
}
