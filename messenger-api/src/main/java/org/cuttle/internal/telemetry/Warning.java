package org.cuttle.internal.telemetry;

/**
 * The kinds of warning. Each has a rate limit of its own, so a flood of one never hides another.
 */
public enum Warning {
  DIAL_FAILED("Connection"),
  LINK_LOST("Connection"),
  CONNECTION_LOST("Connection"),
  PROTOCOL_BROKEN("Connection"),
  GAVE_UP("Connection"),
  EVICTED("Connection"),
  REMOTE_RESET("Connection"),
  ANOTHER_NODE("Connection"),
  CLOSED_EARLY("Connection"),
  UNDELIVERED("Connection"),

  REPLY_DROPPED("Connection"),
  GROUP_LEFT("Connection"),
  WORKER_STUCK("Connection"),
  JMX("Connection"),
  SETTING_IGNORED("Messenger"),
  MEMORY_LIMIT("Messenger"),
  CANNOT_ACCEPT("Messenger"),
  ADDRESS_NOT_CERTIFIED("Messenger"),
  BAD_CREDENTIALS("Messenger"),
  CALLBACK_THREW("Messenger"),
  EXECUTOR_FAILED("Messenger"),
  LEAK("Messenger"),
  ENGINE_FAILED("Messenger"),
  WORKER_STOPPED("Messenger"),
  NOT_MAPPABLE("Messenger"),
  NO_HUGE_PAGES("memory.Cluster"),
  NOT_PINNED("worker.Locality"),
  NOT_PLACED("worker.Locality");

  /** Users configure their logging by these names, so they stay the same when classes move. */
  final String loggerName;

  Warning(String logger) {
    this.loggerName = "org.cuttle." + logger;
  }
}
