package org.cuttle;

import java.io.IOException;

/** A request was not sent, because its queue is full. Try again after {@code onWritable}. */
public final class BackPressureException extends IOException {
  BackPressureException(String message) {
    super(message);
  }
}
