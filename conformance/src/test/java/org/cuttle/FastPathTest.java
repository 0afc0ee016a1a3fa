package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

/** The simulations check that the fast path is right. This checks that it is taken. */
class FastPathTest extends Rig {
  FastPathTest() {
    super(Fabric.TCP);
  }

  @Test
  void aSmallRequestReachesItsHandlerThroughTheClassesOnThePage() throws Exception {
    AtomicReference<List<String>> passed = new AtomicReference<>(List.of());
    Messenger server =
        server(
            (_, request) -> {
              passed.set(classesSinceTheRead());
              request.reply(Envelope.of(request));
            });
    Connection connection = client(new Recorder()).connect(server.address());
    List<String> fast = List.of("FramedLink", "FrameReader", "MessagePath", "ReceivedMessage");
    // A review that is due, as after the handshake, sends a request down the general path.
    for (int i = 0; i < 100 && !passed.get().equals(fast); i++) {
      connection.requestBlocking(message(i, 64), PATIENCE).close();
    }
    assertThat(passed.get()).isEqualTo(fast);
  }

  private static List<String> classesSinceTheRead() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames
                    .map(StackWalker.StackFrame::getClassName)
                    .takeWhile(name -> !name.startsWith("org.cuttle.tcp."))
                    .filter(name -> name.startsWith("org.cuttle.internal."))
                    .map(name -> name.substring(name.lastIndexOf('.') + 1))
                    .distinct()
                    .toList())
        .reversed();
  }
}
