package org.cuttle.shm.link;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.cuttle.transport.Waiter;

/**
 * One driver's Unix sockets, and the selector that waits for them. A helper thread may be in {@link
 * #await} while the worker polls, so either thread may select. Only the worker runs the callbacks
 * of the sockets that were found ready.
 */
final class Sockets implements Waiter {
  private final Selector selector = Selector.open();

  /** Held while selecting. It guards {@link #found}. */
  private final ReentrantLock selecting = new ReentrantLock();

  private final ArrayDeque<Runnable> found = new ArrayDeque<>();
  private final Consumer<SelectionKey> collect = this::collect;
  private volatile boolean hasFound;

  Sockets() throws IOException {}

  /** Has {@code onReady} run from {@link #serve} whenever the socket can be read, or can accept. */
  SelectionKey watch(SelectableChannel socket, int operations, Runnable onReady)
      throws IOException {
    SelectionKey key = socket.register(selector, operations, onReady);
    onChanged();
    return key;
  }

  void close(SelectableChannel socket) {
    try {
      socket.close();
    } catch (IOException e) {
      // The descriptor is gone in any case.
    }
    onChanged();
  }

  /** A select that is under way does not see a change. */
  void onChanged() {
    if (selecting.isLocked() && !selecting.isHeldByCurrentThread()) {
      selector.wakeup();
    }
  }

  boolean hasFound() {
    return hasFound;
  }

  /**
   * Serves the sockets that are ready, and returns how many. While the helper is selecting it
   * leaves that to the helper.
   */
  int serve() {
    if (!selecting.tryLock()) {
      return 0;
    }
    try {
      if (found.isEmpty()) {
        selector.selectNow(collect);
      }
      int count = found.size();
      while (!found.isEmpty()) {
        found.remove().run();
      }
      hasFound = false;
      return count;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      selecting.unlock();
    }
  }

  @Override
  public void await(long timeoutNanos) {
    selecting.lock();
    try {
      if (found.isEmpty()) {
        selector.select(collect, Math.max(1, Math.ceilDiv(timeoutNanos, 1_000_000)));
        hasFound = !found.isEmpty();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      selecting.unlock();
    }
  }

  @Override
  public void wake() {
    selector.wakeup();
  }

  @Override
  public boolean allowsHelperThread() {
    return true;
  }

  private void collect(SelectionKey key) {
    found.add((Runnable) key.attachment());
  }

  void close() {
    try {
      selector.close();
    } catch (IOException e) {
      // Its descriptors are gone in any case.
    }
  }
}
