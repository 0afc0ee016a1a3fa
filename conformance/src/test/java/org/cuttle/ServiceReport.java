package org.cuttle;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Describes a {@link ServiceSimulation} that has failed, for whoever has to find the cause. */
final class ServiceReport {
  private static final int TREES_PER_CLIENT = 2;
  private static final int CALLS_PER_ROUTINE = 6;

  private final ServiceSimulation world;
  private final StringBuilder out = new StringBuilder();

  private ServiceReport(ServiceSimulation world) {
    this.world = world;
  }

  static String of(ServiceSimulation world) {
    ServiceReport report = new ServiceReport(world);
    report.out.append(
        "It is %,d us, and the last message came at %,d us.%n%nScenario: %s"
            .formatted(
                world.nowNanos / 1000, world.checks.lastProgressNanos / 1000, world.scenario));
    report.countWaits();
    report.showOldestCalls();
    report.showMessengers();
    return report.out.toString();
  }

  private void countWaits() {
    Map<String, Integer> counts = new TreeMap<>();
    for (ServiceCall call : world.calls) {
      if (call.isPending()) {
        counts.merge(call.path() + " " + call.whereItWaits(), 1, Integer::sum);
      }
    }
    out.append("\nPending calls:\n");
    counts.forEach((where, count) -> out.append("%6d  %s%n".formatted(count, where)));
  }

  private void showOldestCalls() {
    out.append("\nThe first unfinished threads of each live client:\n");
    for (ServiceProcess process : world.processes) {
      if (!process.isDone()) {
        process.clients.stream()
            .filter(each -> each.routine != null)
            .limit(TREES_PER_CLIENT)
            .forEach(each -> show(process.toString(), each.routine, "  "));
      }
    }
  }

  private void show(String owner, ServiceRoutine routine, String indent) {
    List<ServiceCall> pending = routine.calls().stream().filter(ServiceCall::isPending).toList();
    if (pending.isEmpty()) {
      return;
    }
    out.append(
        "%s%s is in %s, with %d pending%n"
            .formatted(indent, owner, routine.describeStage(), pending.size()));
    for (int i = 0; i < pending.size(); i++) {
      ServiceCall call = pending.get(i);
      if (i < CALLS_PER_ROUTINE || call.isAwaited()) {
        out.append("%s  %s: %s%n".formatted(indent, call, call.whereItWaits()));
        if (call.handler != null) {
          show("its handler", call.handler.routine, indent + "    ");
        }
      }
    }
  }

  private void showMessengers() {
    for (ServiceProcess process : world.processes) {
      if (process.connections > 0) {
        out.append(
            "%n%s uses %,d B, and the model holds %,d B there: %s"
                .formatted(
                    process,
                    Internals.memoryInUse(process.messenger),
                    process.heldBytes,
                    Internals.describe(process.messenger)));
      }
    }
  }
}
