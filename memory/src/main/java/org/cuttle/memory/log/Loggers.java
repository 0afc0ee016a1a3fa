package org.cuttle.memory.log;

/**
 * Gives loggers that write to SLF4J if the application has it with a back end, and otherwise the
 * JDK's. Any thread may call it.
 */
public final class Loggers {
  private static final boolean HAS_SLF4J = hasSlf4j();

  private Loggers() {}

  public static System.Logger get(String name) {
    return HAS_SLF4J ? Slf4jLogger.named(name) : System.getLogger(name);
  }

  private static boolean hasSlf4j() {
    try {
      return Slf4jLogger.hasBackEnd();
    } catch (LinkageError absent) {
      return false;
    }
  }
}
