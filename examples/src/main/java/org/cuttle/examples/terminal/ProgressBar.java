package org.cuttle.examples.terminal;

import java.util.Locale;

/**
 * A progress bar on standard error. On a terminal it is redrawn in place. Otherwise it prints a
 * line for each tenth of the work. Any thread may call it.
 */
public final class ProgressBar implements AutoCloseable {
  private static final int WIDTH = 40;

  private final boolean terminal = Terminal.isAttached();
  private long shownPercent;

  public synchronized void show(long done, long total) {
    long percent = done * 100 / total;
    if (terminal ? percent > shownPercent : percent / 10 > shownPercent / 10) {
      shownPercent = percent;
      System.err.printf(
          Locale.ROOT,
          terminal ? "\r[%-40s] %3d%% %,d MiB" : "[%-40s] %3d%% %,d MiB%n",
          "#".repeat((int) percent * WIDTH / 100),
          percent,
          Math.round(done / (double) (1 << 20)));
    }
  }

  @Override
  public void close() {
    System.err.print(terminal ? "\r\033[K" : "");
  }
}
