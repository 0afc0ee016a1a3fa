package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A stranger repeats all that a peer has told it in a handshake, and gains nothing. */
class ImpostorTest extends Rig {
  private static final int AS_A_PEER = Greeting.LOSSLESS | Greeting.SYMMETRIC;

  private final Recorder atNode = new Recorder();
  private final Recorder atVictim = new Recorder();
  private final Faults toVictim = new Faults(2);
  private Messenger node;
  private Messenger victim;
  private Greeting overheard;

  ImpostorTest() {
    super(Fabric.TCP);
  }

  @BeforeEach
  void meetTheVictim() throws IOException {
    node = start(builder("node", atNode).policy(Policy.losslessPeerWithReuse()).bind(anyPort()));
    victim =
        start(builder("victim", atVictim, toVictim).policy(Policy.losslessPeer()).bind(anyPort()));
    try (RawPeer visitor = new RawPeer(victim.address())) {
      visitor.address = "tcp://127.0.0.1:1";
      assertThat(visitor.hello(new Token(1, 1), AS_A_PEER)).isEqualTo(Header.WELCOME);
      overheard = visitor.welcome;
    }
  }

  private RawPeer impostor(RawPeer peer, boolean withItsKey) {
    peer.name = overheard.name();
    peer.instance = overheard.instance();
    peer.claimedKey = withItsKey ? overheard.key() : null;
    peer.address = "tcp://127.0.0.1:1";
    return peer;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void itCannotEndASessionThatWaitsForALink(boolean withItsKey) throws Exception {
    Connection toThem = node.connect(victim.address()).awaitConnected(PATIENCE);
    victim.stopListening(); // So only the victim can make the next link.
    atVictim.awaitAccepted().schedule(() -> {}, Duration.ZERO).get();
    toVictim.refuse(true).breakAll();
    atNode.awaitEvent("interrupted");
    send(toThem, 1, 10);
    try (RawPeer impostor = impostor(new RawPeer(node.address()), withItsKey)) {
      tryToJoin(impostor, withItsKey);
    }
    toVictim.refuse(false);
    assertThat(atVictim.awaitTypes(1)).containsExactly(1);
    assertThat(atNode.events).doesNotContain("remote reset");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void itCannotGetInFirstAndBeGivenThePeersMessages(boolean withItsKey) throws Exception {
    try (RawPeer impostor = impostor(new RawPeer(node.address()), withItsKey)) {
      tryToJoin(impostor, withItsKey);
      send(node.connect(victim.address()), 1, 10);
      assertThat(atVictim.awaitTypes(1)).containsExactly(1);
    }
  }

  @Test
  void itCannotPassForThePeerWhenItIsDialled() throws Exception {
    Connection toThem = node.connect(victim.address()).awaitConnected(PATIENCE);
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      Connection elsewhere = node.connect("tcp://127.0.0.1:" + listener.getLocalPort());
      try (RawPeer impostor = impostor(new RawPeer(listener.accept()), true)) {
        impostor.sendWelcome();
        atNode.awaitEvent("refused");
      }
      assertThat(atNode.causes.element()).hasMessageContaining("cannot prove");
      elsewhere.markDown();
    }
    assertThat(fateOf(toThem, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
  }

  /** With a key of its own it is served, as the separate peer that it is. */
  private void tryToJoin(RawPeer impostor, boolean withItsKey) throws IOException {
    assertThat(impostor.hello(new Token(2, 2), AS_A_PEER)).isEqualTo(Header.WELCOME);
    try (Log log = new Log()) {
      impostor.sendSync();
      if (withItsKey) {
        log.await("it cannot prove that it is the instance that it claims to be");
      } else {
        assertThat(impostor.readKind()).isEqualTo(Header.SYNC);
      }
    }
  }
}
