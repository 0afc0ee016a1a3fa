package org.cuttle.internal.connection;

import java.util.function.BiConsumer;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Fate;
import org.cuttle.Message;
import org.cuttle.Receipt;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.runtime.Callbacks;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Streams;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.worker.Handling;
import org.cuttle.internal.worker.Worker;
import org.jspecify.annotations.Nullable;

/**
 * Calls the application for one connection, on whichever thread calls it. Nothing that the
 * application throws gets past it.
 */
final class Upcalls {
  private final Dispatcher dispatcher;
  private final Warnings warnings;
  private final ConnectionStatus status;
  private final Supervisor supervisor;
  private final MessageHandles handles;
  private final ServedCalls served;

  /** Null if callbacks run on an executor, where each task has its own. */
  private final @Nullable Handling handling;

  Upcalls(
      MessengerContext messenger,
      Worker worker,
      ConnectionStatus status,
      Supervisor supervisor,
      MessageHandles handles,
      ServedCalls served) {
    this.served = served;
    this.handling = messenger.executor() == null ? worker.handling() : null;
    this.dispatcher = messenger.settings().dispatcher;
    this.warnings = messenger.warnings();
    this.status = status;
    this.supervisor = supervisor;
    this.handles = handles;
  }

  /** Dispatches a message, unless it is a request that nobody is waiting for. */
  void dispatch(Message handle, ReceivedMessage message, boolean hasWaited) {
    MessageDescriptor contents = message.descriptor();
    if (contents.kind == Header.REQUEST && !served.begin(message.call(), hasWaited)) {
      return;
    }
    Handling current = handling != null ? handling : Handling.current();
    int before =
        contents.kind == Header.REQUEST
            ? current.enter(Streams.depthOf(contents.stream), message.call())
            : current.enter(1);
    try {
      dispatcher.onMessage(status.handle(), handle);
    } catch (Throwable e) {
      failIfRequest(message, e);
      logFailure(e);
    } finally {
      current.leave(before);
    }
    Callbacks.clearInterrupt();
  }

  /** Dispatches a message, and releases it. */
  void dispatch(HeldMessage message) {
    message.setInCallback(true);
    try (RetainedMessage handle = handles.retained().apply(message)) {
      dispatch(handle, message, true);
    } catch (IllegalStateException closedByTheHandler) {
      logFailure(closedByTheHandler);
    } finally {
      message.setInCallback(false);
    }
  }

  void undelivered(Message message, Fate fate) {
    raise((dispatcher, connection) -> dispatcher.onUndelivered(connection, message, fate));
  }

  /** Reports a message, and releases it. */
  void undelivered(HeldMessage message, Fate fate) {
    try (RetainedMessage handle = handles.retained().apply(message)) {
      undelivered(handle, fate);
    } catch (IllegalStateException closedByTheHandler) {
      logFailure(closedByTheHandler);
    }
  }

  void raise(BiConsumer<Dispatcher, Connection> event) {
    try {
      event.accept(dispatcher, status.handle());
    } catch (Throwable e) {
      logFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  void settle(Receipt receipt, Fate fate) {
    try {
      receipt.settled(fate);
    } catch (Throwable e) {
      logFailure(e);
    }
    Callbacks.clearInterrupt();
  }

  /** If not even the failure can be sent, the end of the connection tells the caller. */
  private void failIfRequest(ReceivedMessage message, Throwable thrown) {
    try {
      if (message.descriptor().kind == Header.REQUEST) {
        message.fail(0, thrown.toString());
      }
    } catch (Throwable e) {
      supervisor.onFailureElsewhere(e);
    }
  }

  private void logFailure(Throwable thrown) {
    warnings.warn(Warning.CALLBACK_THREW, "A callback for " + status + " threw", thrown);
  }
}
