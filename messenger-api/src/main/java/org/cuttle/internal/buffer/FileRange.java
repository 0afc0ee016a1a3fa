package org.cuttle.internal.buffer;

import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * A place in a file, from which a message's data is read when it is sent.
 *
 * <p>The JDK closes a channel if a thread is interrupted while it reads. Applications interrupt
 * senders to cancel their requests, and other senders may be using the same channel. So a sender
 * that may be interrupted has another thread read for it. Any thread may call it.
 */
public record FileRange(FileChannel file, long position) implements Span.Source {
  /**
   * Reads for platform threads, which must not have to wait for a carrier. It has at most one busy
   * thread for each of them, and an idle thread ends after a second.
   */
  private static final Executor READERS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          1,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          Thread.ofPlatform().name("cuttle-file-reader").daemon().factory());

  @Override
  public int fileBytes(int bytes) {
    return bytes;
  }

  /** An interrupt does not cut the read short, and stays set. */
  @Override
  public void copyTo(ByteBuffer whole, int at, int bytes) {
    ByteBuffer target = whole.slice(at, bytes);
    Thread thread = Thread.currentThread();
    // No other thread interrupts a worker, so a worker can read for itself.
    Executor reader =
        WorkerThread.isCurrent() && !thread.isInterrupted()
            ? Runnable::run
            : thread.isVirtual() ? Thread::startVirtualThread : READERS;
    try {
      CompletableFuture.runAsync(() -> readOnThisThread(target), reader).join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }

  private void readOnThisThread(ByteBuffer target) {
    try {
      while (target.hasRemaining()) {
        if (file.read(target, position + target.position()) < 0) {
          throw new EOFException("it ends before byte " + (position + target.limit()));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot send a range of a file: " + e, e);
    }
  }
}
