package org.cuttle.internal.status;

import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.worker.Worker;

/** What every part of a connection needs at hand. */
public abstract class ConnectionPart {
  protected final ConnectionStatus status;
  protected final MessengerContext messenger;
  protected final Worker worker;
  protected final Supervisor supervisor;

  protected ConnectionPart(ConnectionStatus status) {
    this.status = status;
    this.messenger = status.messenger;
    this.worker = status.context.worker();
    this.supervisor = status.supervisor;
  }
}
