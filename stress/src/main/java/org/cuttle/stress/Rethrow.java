package org.cuttle.stress;

import org.cuttle.internal.worker.Worker;

/** Makes a failure inside a worker's loop an error of the stress test. */
enum Rethrow implements Worker.FailureHandler {
  FAILURES;

  @Override
  public void onFailure(Throwable thrown) {
    throw new AssertionError(thrown);
  }

  @Override
  public void onGivingUp(Throwable thrown) {
    onFailure(thrown);
  }
}
