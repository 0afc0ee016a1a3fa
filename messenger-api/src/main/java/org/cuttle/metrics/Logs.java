package org.cuttle.metrics;

import org.cuttle.memory.log.Loggers;

/** Lets a transport or an integration log where Cuttle does. Any thread may call it. */
public final class Logs {
  private Logs() {}

  /**
   * Returns a logger that writes to SLF4J if the application has it with a back end, and otherwise
   * the JDK's own.
   */
  public static System.Logger logger(String name) {
    return Loggers.get(name);
  }
}
