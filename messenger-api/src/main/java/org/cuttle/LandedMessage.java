package org.cuttle;

import static java.util.Objects.requireNonNull;

import org.cuttle.session.Parcel;
import org.cuttle.session.ReceiveWindow;
import org.cuttle.worker.Worker;
import org.jspecify.annotations.Nullable;

/** A message object of a worker's. It points at one message after another, for a callback each. */
final class LandedMessage extends Message {
  private final Worker worker;
  private @Nullable Connection connection;
  private @Nullable Parcel parcel;
  private @Nullable ReceiveWindow window;
  private @Nullable Hold hold;
  private boolean open;
  private int epoch;
  private long serial;

  LandedMessage(Worker worker) {
    this.worker = worker;
  }

  /** Points at a message. It has no window if it is this end's own, coming back undelivered. */
  LandedMessage open(Connection connection, Parcel parcel, @Nullable ReceiveWindow window) {
    if (this.connection != connection || this.parcel != parcel || this.window != window) {
      this.connection = connection; // Stored only when they change, to spare the GC's barriers.
      this.parcel = parcel;
      this.window = window;
    }
    open = true;
    this.epoch = connection.outbox.epoch();
    serial++;
    return this;
  }

  /** Ends the callback. Returns the hold, with one reference for the caller, if it was retained. */
  @Nullable Hold finish() {
    Hold taken = hold;
    if (taken != null) {
      hold = null;
    }
    open = false;
    return taken;
  }

  /** Ends the callback, when nothing needs to be added to the hold. */
  void close() {
    Hold taken = finish();
    if (taken != null) {
      taken.release();
    }
  }

  @Override
  public Connection connection() {
    parcel();
    return requireNonNull(connection);
  }

  @Override
  public RetainedMessage retain() {
    Parcel contents = parcel();
    if (hold == null) {
      connection().counters.onCopied(Hold.bytesCopied(contents));
      hold = new Hold(connection(), epoch, contents, window, connection().station.allocator);
    }
    return new RetainedMessage(hold.retain());
  }

  @Override
  Parcel parcel() {
    Parcel contents = parcel;
    if (!open || contents == null || !worker.isCurrent()) {
      throw new IllegalStateException(
          "A message is valid only during its callback. Call retain() to keep it.");
    }
    return contents;
  }

  @Override
  int epoch() {
    return epoch;
  }

  @Override
  boolean isInCallback() {
    return true;
  }

  @Override
  void failIfRequest(Throwable thrown) {
    fail(connection(), epoch, parcel(), thrown);
  }

  @Override
  long serial() {
    return serial;
  }
}
