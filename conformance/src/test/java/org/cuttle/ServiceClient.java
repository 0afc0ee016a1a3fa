package org.cuttle;

import java.util.Iterator;
import java.util.List;
import org.cuttle.Plan.Stage;
import org.cuttle.Scenario.Role;

/** One thread of a generated client. It makes its calls one after another. */
final class ServiceClient {
  final ServiceProcess process;

  /** The call that it is making, or null. */
  ServiceRoutine routine;

  private final Iterator<List<Stage>> calls;

  ServiceClient(ServiceProcess process, List<List<Stage>> calls) {
    this.process = process;
    this.calls = calls.iterator();
  }

  /** Does all that needs no wait, and returns whether its last call has ended. */
  boolean advance() {
    ServiceSimulation world = process.world;
    while (routine == null || routine.advance()) {
      if (routine != null) {
        close();
        world.tally.add(ServiceTally.Event.CALLS_FINISHED);
      }
      if (!calls.hasNext()) {
        return true;
      }
      if (!world.hasRunFor(process.member.startNanos())) {
        return false;
      }
      routine = new ServiceRoutine(calls.next(), process, null);
      if (process.role() == Role.PROBE) {
        world.checks.onProbe(routine);
      }
    }
    return false;
  }

  void close() {
    if (routine != null) {
      routine.close();
      routine = null;
    }
  }
}
