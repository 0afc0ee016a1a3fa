package org.cuttle.internal.message;

import org.cuttle.Envelope;

/**
 * The superclass of {@link Envelope}, which holds the envelope's contents. The engine reads the
 * contents through this class, so that {@code Envelope} needs no public method that would expose
 * them. One thread at a time may use it.
 */
public abstract class MessageHolder {
  protected final OutgoingMessage message = new OutgoingMessage();

  protected MessageHolder() {}
}
