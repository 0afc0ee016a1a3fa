package org.cuttle.internal.status;

import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.worker.Worker;

/**
 * The superclass of a connection's parts. It only holds the references that each of them needs: the
 * connection's status and supervisor, its worker, and its messenger.
 */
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
