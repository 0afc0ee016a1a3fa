package org.cuttle.bench.echo;

import java.io.Closeable;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/**
 * The client and the server of an echo, written with one library. Each end has one thread, and
 * checks every message's CRC32C.
 */
interface Echo {
  interface Server extends Closeable {
    int port();
  }

  interface Client extends Closeable {
    /**
     * Sends one message. One thread at a time calls it: the application's, or the one of {@link
     * #schedule}.
     */
    default void send() {
      throw new UnsupportedOperationException();
    }

    /** Makes a request, and has its future run {@code done}. */
    default CompletableFuture<?> request(Runnable done) {
      throw new UnsupportedOperationException();
    }

    /**
     * Returns what makes a request on one of its connections, and waits for the reply. Each thread
     * gets its own.
     */
    default Callable<?> newCaller(int connection) {
      throw new UnsupportedOperationException();
    }

    /** Runs a task on the thread that does its I/O. */
    default void schedule(Runnable task, long delayNanos) {
      throw new UnsupportedOperationException();
    }
  }

  Server serve(Contender contender, Work work, String host) throws Exception;

  /** Connects, sends the work's opening messages, and tells {@code load} of each echo. */
  Client dial(Contender contender, Work work, String host, int port, Load load) throws Exception;

  static Server server(int port, Closeable closer) {
    return new Server() {
      @Override
      public int port() {
        return port;
      }

      @Override
      public void close() throws IOException {
        closer.close();
      }
    };
  }
}
