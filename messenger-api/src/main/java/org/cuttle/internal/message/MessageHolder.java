package org.cuttle.internal.message;

import org.cuttle.Envelope;

/**
 * The superclass of {@link Envelope}. Through it the engine reads an envelope, which then needs no
 * public method for that.
 */
public abstract class MessageHolder {
  protected final OutgoingMessage message = new OutgoingMessage();

  protected MessageHolder() {}
}
