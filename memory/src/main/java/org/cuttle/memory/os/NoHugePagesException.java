package org.cuttle.memory.os;

import java.io.IOException;

/**
 * Huge pages cannot be had. The reason and the cure are kept apart, so that the doctor can show
 * them separately. Any thread may read it.
 */
public final class NoHugePagesException extends IOException {
  private final String reason;
  private final String cure;

  public NoHugePagesException(String reason, String cure) {
    super(reason + ". " + cure);
    this.reason = reason;
    this.cure = cure;
  }

  public String reason() {
    return reason;
  }

  public String cure() {
    return cure;
  }
}
