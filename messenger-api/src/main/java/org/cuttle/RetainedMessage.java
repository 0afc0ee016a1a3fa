package org.cuttle;

import org.cuttle.session.Parcel;

/** A message that is valid until it is closed. Any thread may use it, and must close it once. */
public final class RetainedMessage extends Message implements AutoCloseable {
  private final Hold hold;
  private final Closing closing;

  @SuppressWarnings("NullAway") // Leak detection only watches this reference.
  RetainedMessage(Hold hold) {
    this.hold = hold;
    this.closing = new Closing(hold.connection.station.engine, this, "message");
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
    closing.close();
    hold.release();
  }

  @Override
  Parcel parcel() {
    closing.checkOpen();
    return hold.parcel;
  }

  @Override
  int epoch() {
    return hold.epoch;
  }

  @Override
  boolean isInCallback() {
    return hold.dispatchThread == Thread.currentThread();
  }

  @Override
  void failIfRequest(Throwable thrown) {
    fail(hold.connection, hold.epoch, hold.parcel, thrown);
  }

  @Override
  SendResult onAnswered(SendResult result) {
    hold.replyPushedBack = result == SendResult.BACK_PRESSURED;
    return result;
  }

  @Override
  long serial() {
    return 0;
  }
}
