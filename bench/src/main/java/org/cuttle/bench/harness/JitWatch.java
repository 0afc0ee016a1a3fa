package org.cuttle.bench.harness;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.ObjectName;

/**
 * Tells whether this JVM's just-in-time compiler is at work. A compiler at work takes a core from
 * the benchmark.
 */
final class JitWatch {
  /** A compiler is quiet if it works for less than one part in this many of the time. */
  private static final int QUIET_PARTS = 20;

  private final CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
  private long lastNanos = System.nanoTime();
  private long lastBusyMillis = compiler.getTotalCompilationTime();

  /** Returns whether it has been quiet since the last call. */
  boolean hasBeenQuiet() throws JMException {
    long millis = (System.nanoTime() - lastNanos) / 1_000_000;
    long busyMillis = compiler.getTotalCompilationTime() - lastBusyMillis;
    lastNanos += millis * 1_000_000;
    lastBusyMillis += busyMillis;
    return busyMillis * QUIET_PARTS <= millis && !isCompiling();
  }

  /** A method's time counts only once it is compiled, and a large one takes half a second. */
  private static boolean isCompiling() throws JMException {
    return ManagementFactory.getPlatformMBeanServer()
        .invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerQueue",
            null,
            null)
        .toString()
        .contains("::");
  }
}
