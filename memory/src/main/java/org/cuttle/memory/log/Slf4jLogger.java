package org.cuttle.memory.log;

import java.lang.System.Logger.Level;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.slf4j.helpers.NOPLoggerFactory;

/**
 * A {@link System.Logger} that writes to SLF4J. It uses only the methods that SLF4J 1.7 and 2 have
 * in common, so it works with either. Any thread may call it.
 */
final class Slf4jLogger implements System.Logger {
  private final org.slf4j.Logger log;

  private Slf4jLogger(org.slf4j.Logger log) {
    this.log = log;
  }

  /**
   * Returns whether SLF4J has a back end. Some other library often brings in SLF4J's API without
   * one, and SLF4J would then drop every line.
   */
  static boolean hasBackEnd() {
    return !(LoggerFactory.getILoggerFactory() instanceof NOPLoggerFactory);
  }

  static System.Logger named(String name) {
    return new Slf4jLogger(LoggerFactory.getLogger(name));
  }

  @Override
  public String getName() {
    return log.getName();
  }

  @Override
  public boolean isLoggable(Level level) {
    return switch (level) {
      case ALL, TRACE -> log.isTraceEnabled();
      case DEBUG -> log.isDebugEnabled();
      case INFO -> log.isInfoEnabled();
      case WARNING -> log.isWarnEnabled();
      case ERROR, OFF -> log.isErrorEnabled();
    };
  }

  @Override
  public void log(
      Level level,
      @Nullable ResourceBundle bundle,
      @Nullable String line,
      @Nullable Throwable cause) {
    switch (level) {
      case ALL, TRACE -> log.trace(line, cause);
      case DEBUG -> log.debug(line, cause);
      case INFO -> log.info(line, cause);
      case WARNING -> log.warn(line, cause);
      case ERROR, OFF -> log.error(line, cause);
    }
  }

  @Override
  public void log(
      Level level,
      @Nullable ResourceBundle bundle,
      @Nullable String format,
      @Nullable Object @Nullable ... values) {
    log(
        level,
        bundle,
        format == null || values == null || values.length == 0
            ? format
            : MessageFormat.format(format, values),
        (Throwable) null);
  }
}
