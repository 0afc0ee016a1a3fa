package org.cuttle.examples;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** The processes of the store's nodes. One thread may use it. */
final class StoreNodes implements AutoCloseable {
  static final int COUNT = 3;

  private final IntFunction<ProcessBuilder> commands;
  private final Map<Integer, Process> running = new HashMap<>();

  StoreNodes(IntFunction<ProcessBuilder> commands) {
    this.commands = commands;
  }

  void start(int... nodes) throws IOException {
    for (int node : nodes) {
      running.put(node, commands.apply(node).start());
    }
    for (int node : nodes) {
      Process process = requireNonNull(running.get(node));
      String line =
          process
              .inputReader()
              .lines()
              .filter(each -> each.startsWith("listening on "))
              .findFirst()
              .orElseThrow(() -> new IOException("node" + node + " did not start"));
      System.out.println("node" + node + " is " + line + " (process " + process.pid() + ")");
    }
  }

  void kill(int node) {
    requireNonNull(running.remove(node)).destroyForcibly().onExit().join();
  }

  /** Sends SIGTERM, as a service manager would, and waits for the exit. */
  void drain(int node, Duration timeout) throws IOException, InterruptedException {
    Process process = requireNonNull(running.get(node));
    process.toHandle().destroy();
    if (!process.waitFor(timeout)) {
      throw new IOException("node" + node + " did not finish draining");
    }
  }

  @Override
  public void close() {
    List.copyOf(running.keySet()).forEach(this::kill);
  }
}
