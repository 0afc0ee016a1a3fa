package org.cuttle.internal.lifecycle;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.connection.Inbox;
import org.cuttle.internal.worker.Worker;

/**
 * Raises a connection's events, such as {@code onConnected} and {@code onReset}. Each event is
 * queued in the inbox behind the messages that arrived before it, and is repeated to the
 * connection's aliases. Only the connection's worker may call it, except where a method says
 * otherwise.
 *
 * <p>An <i>alias</i> is a second handle on one peer's connection. The application gets one when it
 * dials an address that turns out, in the handshake, to lead to a peer that has a connection
 * already.
 */
final class Events {
  /**
   * With this many events waiting for the dispatcher, the loss and return of a link raise no
   * further events.
   */
  private static final int MAX_WAITING = 1024;

  private final Worker worker;
  private final Inbox inbox;
  private final AsyncConnection connection;

  /** Each alias, and what to run on its worker when this connection has finished. */
  private final Map<Events, Runnable> aliases = new LinkedHashMap<>(0);

  private boolean finished;
  private boolean skipsResume;

  Events(AsyncConnection connection) {
    this.connection = connection;
    this.worker = connection.status.context.worker();
    this.inbox = connection.inbox;
  }

  /** Returns false if the connection has finished. Any thread may call it. */
  synchronized boolean addAlias(Events alias, Runnable onFinished) {
    if (!finished) {
      aliases.put(alias, onFinished);
    }
    return !finished;
  }

  /** Any thread may call it. */
  synchronized void removeAlias(Events alias) {
    aliases.remove(alias);
  }

  /** Has each alias finish too, and raise an {@code onClosed} of its own. */
  synchronized void finishAliases() {
    aliases.forEach((alias, onFinished) -> alias.worker.post(onFinished));
    aliases.clear();
    finished = true;
  }

  void emit(BiConsumer<Dispatcher, Connection> event) {
    inbox.addEvent(() -> connection.raise(event), false);
    forEachAlias(alias -> alias.emit(event));
  }

  /** Raises the connection's last event. {@link #finishAliases} must have been called. */
  void onClosed() {
    inbox.addEvent(() -> connection.raise(Dispatcher::onClosed), true);
  }

  void onWritable() {
    inbox.addWritable();
    forEachAlias(Events::onWritable);
  }

  void onInterrupted(IOException cause) {
    skipsResume = inbox.eventCount() >= MAX_WAITING;
    if (!skipsResume) {
      emit((dispatcher, it) -> dispatcher.onInterrupted(it, cause));
    }
  }

  /**
   * Raises {@code onResumed}, unless its {@link Dispatcher#onInterrupted} was left out or too many
   * events wait. {@code wasInterrupted} is false after a move to a better transport, which has no
   * interruption.
   */
  void onResumed(boolean wasInterrupted) {
    if (wasInterrupted ? !skipsResume : inbox.eventCount() < MAX_WAITING) {
      emit(Dispatcher::onResumed);
    }
  }

  /** Returns whether so many events are waiting that the connection must end and not add more. */
  boolean isFlooded() {
    return inbox.eventCount() > 2 * MAX_WAITING;
  }

  private synchronized void forEachAlias(Consumer<Events> action) {
    if (!aliases.isEmpty()) {
      aliases.keySet().forEach(alias -> alias.worker.post(() -> action.accept(alias)));
    }
  }
}
