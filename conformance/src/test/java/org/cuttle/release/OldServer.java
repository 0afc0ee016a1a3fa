package org.cuttle.release;

import java.io.IOException;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;

/**
 * Prints its address, and answers requests until its first connection closes. scripts/release-tests
 * compiles it against a release.
 */
public final class OldServer implements Dispatcher {
  static final int ECHO = 1;
  static final int IGNORE = 2;

  public static void main(String[] args) throws IOException {
    System.out.println(
        Messenger.builder("old")
            .bind("tcp://127.0.0.1:0")
            .dispatcher(new OldServer())
            .start()
            .address());
  }

  @Override
  public void onMessage(Connection connection, Message request) {
    if (request.type() == ECHO) {
      request.reply(Envelope.of(request));
    }
  }

  @Override
  public void onClosed(Connection connection) {
    connection.messenger().close();
  }
}
