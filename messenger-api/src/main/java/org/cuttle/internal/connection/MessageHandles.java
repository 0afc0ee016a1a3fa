package org.cuttle.internal.connection;

import java.io.IOException;
import java.util.function.Function;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Message;
import org.cuttle.RetainedMessage;
import org.cuttle.internal.buffer.Block;

/**
 * Makes and opens the API's objects for messages. Their constructors are not public, so only the
 * API's own package can.
 */
public record MessageHandles(
    Function<BorrowedMessage, Message> borrowed,
    Function<HeldMessage, RetainedMessage> retained,
    Function<DataBuffer, Block> blockOf,
    Failure failure,
    Function<String, IOException> backPressure) {
  /** Makes the exception for a request that its handler failed. */
  public interface Failure {
    IOException of(Connection peer, int code, String reason);
  }
}
