package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class PauseTest extends Rig {
  private static final int PEERS = 20;

  PauseTest() {
    super(Fabric.TCP);
  }

  @Test
  void aWorkerThatWasHeldUpReadsEveryLinkBeforeItTakesAnyForSilent() throws Exception {
    Recorder atServer = Recorder.echoing();
    Duration silence = Duration.ofSeconds(1);
    Messenger server = start(builder("server", atServer).silenceTimeout(silence).bind(anyPort()));
    Messenger client = client(new Recorder());
    List<Connection> connections = new ArrayList<>();
    while (connections.size() < PEERS) {
      connections.add(
          client.connect(server.address(), Policy.lossyClient()).awaitConnected(PATIENCE));
    }
    CompletableFuture<Boolean> over = new CompletableFuture<>();
    long end = System.nanoTime() + silence.toNanos() * 5 / 4;
    atServer
        .awaitAccepted()
        .execute(
            () -> {
              await("the silence time-out to pass", () -> System.nanoTime() - end > 0);
              over.complete(true);
            });
    over.get();
    for (Connection connection : connections) {
      connection.requestBlocking(message(0, 8), PATIENCE).close();
    }
    assertThat(atServer.causes).isEmpty();
  }
}
