package org.cuttle;

import java.io.IOException;

/**
 * A request reached the peer's handler, but has no reply. The handler called {@link Message#fail},
 * threw, or gave no answer, or its reply did not fit the buffer that the caller gave. The
 * exception's message names the peer and has the reason. It holds no buffer, and any thread may
 * read it.
 */
public final class RequestFailedException extends IOException {
  private static final long serialVersionUID = -2762047183649923010L;

  private final int code;
  private final String reason;

  /** Makes an exception with the code and the reason that the handler at {@code peer} gave. */
  public RequestFailedException(Connection peer, int code, String reason) {
    super(peer + " failed the request" + (code == 0 ? "" : " with code " + code) + ": " + reason);
    this.code = code;
    this.reason = reason;
  }

  /**
   * Returns the code that the handler gave to {@link Message#fail(int, String)}, or 0 if it gave
   * none or threw.
   */
  public int code() {
    return code;
  }

  /**
   * Returns what the handler gave to {@link Message#fail}, or what it threw, cut to 300 characters
   * and with control characters escaped.
   */
  public String reason() {
    return reason;
  }
}
