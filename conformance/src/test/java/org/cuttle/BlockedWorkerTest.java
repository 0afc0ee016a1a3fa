package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class BlockedWorkerTest extends Rig {
  BlockedWorkerTest() {
    super(Fabric.TCP);
  }

  @Test
  void itsStackIsInTheDumpAndInTheWarningOfAClose() throws Exception {
    Messenger messenger = start(builder("blocked", new Recorder()).closeTimeout(Duration.ZERO));
    try (Log log = new Log();
        AutoCloseable _ = holdWorker(messenger.self())) {
      assertThat(messenger.dump()).contains("worker 0 does not answer", "holdWorker");
      messenger.close();
      assertThat(log.text()).contains("cuttle-blocked-0 has not stopped", "holdWorker");
    }
  }
}
