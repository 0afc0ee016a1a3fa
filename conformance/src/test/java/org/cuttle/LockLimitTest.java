package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Runs in a process that really may lock only 8 MiB. */
@Tag("device")
@Tag("capped")
class LockLimitTest extends Rig {
  private final Recorder recorder = new Recorder();

  LockLimitTest() {
    super(Fabric.SOFT_ROCE);
  }

  @Test
  void tooMuchMemoryNamesTheLimitAndItsCure() {
    assertThatThrownBy(
            () -> builder("server", recorder).receiveMemory(16 * MIB).bind(anyPort()).start())
        .hasMessageContaining(
            "cannot register 16128 KiB with rxe0: the locked-memory limit is 8192 KiB")
        .hasMessageContaining("ulimit -l");
  }

  @Test
  void withTooMuchMemoryABareAddressUsesTcp() throws Exception {
    Address bare = new Address("", fabric.host(), 0);
    Messenger server = start(builder("server", recorder).bind(bare));
    Messenger client = start(builder("client", recorder).receiveMemory(16 * MIB));
    assertThat(client.connect(server.address()).awaitConnected(PATIENCE).transport())
        .contains("tcp");
  }
}
