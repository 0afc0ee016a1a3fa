package org.cuttle;

import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.session.Parcel;

/** A message that is valid until it is closed. Any thread may use it, and must close it once. */
public final class RetainedMessage extends Message implements AutoCloseable {
  private final Hold hold;
  private final AtomicBoolean closed = new AtomicBoolean();

  RetainedMessage(Hold hold) {
    this.hold = hold;
  }

  @Override
  public Connection connection() {
    return hold.connection;
  }

  @Override
  public RetainedMessage retain() {
    parcel();
    return new RetainedMessage(hold.retain());
  }

  /** Lets the message go. Closing it twice throws {@link IllegalStateException}. */
  @Override
  public void close() {
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("This message has been closed already");
    }
    hold.release();
  }

  Hold hold() {
    return hold;
  }

  @Override
  Parcel parcel() {
    if (closed.get()) {
      throw new IllegalStateException("This message has been closed");
    }
    return hold.parcel;
  }

  @Override
  int epoch() {
    return hold.epoch;
  }

  @Override
  long serial() {
    return 0;
  }
}
