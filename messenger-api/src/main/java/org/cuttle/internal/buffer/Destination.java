package org.cuttle.internal.buffer;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * The buffer that a caller has given for a reply's data, and the list of the writers that may be
 * writing to it. Once the destination is <i>shut</i> it admits no new writer, and it is
 * <i>quiet</i> when the last writer has left. The request's future completes only when the
 * destination is quiet, so no byte lands in the buffer after the caller has it back. Any thread may
 * call it.
 */
public final class Destination {
  /** Something that writes to the buffer: a message that is arriving, or a device's transfer. */
  public interface Writer {
    /** Asks the writer to {@link #leave} as soon as it can. It is called on the worker. */
    void stop();
  }

  private final Block block;
  private final int length;
  private final CompletableFuture<Boolean> quiet = new CompletableFuture<>();

  // This object's lock guards the rest.
  private final List<Writer> writers = new ArrayList<>(0);
  private boolean isShut;

  /** Takes a new reference to {@code block}, which {@link #close} drops. */
  public Destination(Block block, int length) {
    this.block = block.retain();
    this.length = length;
  }

  public Block block() {
    return block;
  }

  public int length() {
    return length;
  }

  /** Returns whether the writer may begin. If so, {@link #leave} must follow. */
  public synchronized boolean tryEnter(Writer writer) {
    return !isShut && writers.add(writer);
  }

  /** Adds a writer that works for one which has entered and has not left. */
  public synchronized void enterBeside(Writer writer) {
    assert !writers.isEmpty();
    writers.add(writer);
  }

  public void leave(Writer writer) {
    synchronized (this) {
      writers.remove(writer);
      if (!isShut || !writers.isEmpty()) {
        return;
      }
    }
    quiet.complete(true);
  }

  /** Admits no new writer, and returns a future that is done once there is no writer left. */
  public CompletableFuture<?> shut() {
    boolean isQuiet;
    synchronized (this) {
      isShut = true;
      isQuiet = writers.isEmpty();
    }
    if (isQuiet) {
      quiet.complete(true);
    }
    return quiet;
  }

  /**
   * Shuts the destination, stops its writers and drops its reference. Once the request has been
   * queued, only the worker may call it.
   */
  public void close() {
    var _ = shut();
    List<Writer> left;
    synchronized (this) {
      left = List.copyOf(writers);
    }
    left.forEach(Writer::stop);
    block.release();
  }
}
