package org.cuttle;

import java.io.IOException;

/** The peer's handler failed a request, or threw. The message names the peer and has its text. */
public final class RequestFailedException extends IOException {
  RequestFailedException(String message) {
    super(message);
  }
}
