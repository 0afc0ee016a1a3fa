package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Peers that do not follow the protocol. The checks sit above the transport, so TCP serves for all.
 */
class BadPeerTest extends Rig {
  private static final ByteBuffer NO_FRONT = ByteBuffer.allocate(0);
  private static final int CIRCUIT = RawPeer.MESSAGES;

  private final Recorder atServer = new Recorder();

  BadPeerTest() {
    super(Fabric.TCP);
  }

  private void checkStillServes(Messenger server) throws Exception {
    assertThat(fateOf(client(new Recorder()).connect(server.address()), 7, 100))
        .isEqualTo(Fate.ACKNOWLEDGED);
    assertThat(atServer.types()).containsExactly(7);
  }

  @ParameterizedTest
  @ValueSource(strings = {"G", "GET / HTTP/1.1\r\n\r\n", "\u00c0CTL\0\0\0\0x"})
  void aStrangerIsClosedAtItsFirstWrongByte(String bytes) throws Exception {
    Messenger server = server(atServer);
    try (RawPeer stranger = new RawPeer(server.address())) {
      stranger.write(bytes.getBytes(java.nio.charset.StandardCharsets.ISO_8859_1));
      stranger.awaitClose();
    }
    assertThat(atServer.events).isEmpty();
    checkStillServes(server);
  }

  @Test
  void aLateSyncDoesNotBeginASessionThatHasSinceEnded() throws Exception {
    Recorder recorder = new Recorder();
    Messenger acceptor = server(recorder);
    Token token = new Token(7, 8);
    try (RawPeer late = new RawPeer(acceptor.address());
        RawPeer prompt = new RawPeer(acceptor.address())) {
      assertThat(late.hello(token, Greeting.LOSSLESS)).isEqualTo(Header.WELCOME);
      prompt.connect(token);
      recorder.awaitAccepted().markDown();
      recorder.awaitEvent("closed");
      late.sendSync();
      assertThat(late.readKind()).isEqualTo(Header.REFUSE);
    }
  }

  /** Each end would otherwise take the session that the other offered, and drop its own. */
  @Test
  void dialsThatCrossNeverLeaveEachEndWithTheOthersSession() throws Exception {
    Messenger node = start(builder("node", atServer).policy(Policy.losslessPeer()).bind(anyPort()));
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        RawPeer dialler = new RawPeer(node.address())) {
      String address = "tcp://127.0.0.1:" + listener.getLocalPort();
      Connection connection = node.connect(address);
      try (RawPeer acceptor = new RawPeer(listener.accept())) {
        for (RawPeer end : List.of(dialler, acceptor)) {
          end.address = address;
          end.key = dialler.key;
          end.instance = Long.MAX_VALUE; // When both dial, the link of the higher instance wins.
        }
        assertThat(dialler.hello(new Token(1, 2), Greeting.LOSSLESS | Greeting.SYMMETRIC))
            .isEqualTo(Header.WELCOME);
        acceptor.sendWelcome();
        assertThat(acceptor.readKind()).isEqualTo(Header.SYNC);
        dialler.sendSync();
        assertThat(dialler.readKind()).isEqualTo(Header.REFUSE);
      }
      connection.markDown();
    }
  }

  @Test
  void aHandshakeThatStopsAtAnyStepTimesOut() throws Exception {
    Messenger server =
        start(builder("server", atServer).handshakeTimeout(Duration.ofSeconds(1)).bind(anyPort()));
    try (RawPeer silent = new RawPeer(server.address());
        RawPeer halfway = new RawPeer(server.address())) {
      assertThat(halfway.hello(new Token(1, 2), 0)).isEqualTo(Header.WELCOME);
      silent.awaitClose();
      halfway.awaitClose();
    }
    assertThat(atServer.events).isEmpty();
  }

  @Test
  void aTlsHandshakeInScrapsIsCutOff() throws Exception {
    try (Log log = new Log();
        RawPeer stranger =
            new RawPeer(
                start(builder("server", atServer).tls(Authority.usual()).bind(anyPort()))
                    .address())) {
      stranger.write(
          HexFormat.of()
              .parseHex("c043544cffffffff" + "160303000401007f00" + "160303000100".repeat(100)));
      stranger.awaitClose();
      log.await("TLS records that carry nothing");
    }
  }

  @Test
  void aFailureWithNoCodeEndsTheSessionAndItsRequest() throws Exception {
    try (RawPeer peer = new RawPeer(server(atServer).address()).connect()) {
      Future<?> reply = atServer.awaitAccepted().request(message(0, 1), PATIENCE);
      peer.awaitFrame(Header.BUNDLE, CIRCUIT);
      peer.frame(Header.FAILURE, RawPeer.REPLIES, RawPeer.numbers(1), 0);
      assertThatThrownBy(reply::get).hasMessageContaining("a failure is cut short");
    }
  }

  @Test
  void aResumeOfAnUnknownSessionIsRefused() throws Exception {
    try (RawPeer peer = new RawPeer(server(atServer).address())) {
      assertThat(peer.hello(new Token(3, 4), Greeting.LOSSLESS | Greeting.RESUMING))
          .isEqualTo(Header.REFUSE);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "acknowledges position 5",
        "over the limit",
        "belongs to no message",
        "starts inside another",
        "is on circuit 31",
        "out of place"
      })
  void aPeerThatBreaksTheProtocolIsCutOffByName(String complaint) throws Exception {
    Messenger server = start(builder("server", atServer).bind(anyPort()));

    try (RawPeer peer = new RawPeer(server.address()).connect()) {
      int large = CIRCUIT | Header.FRAGMENTED;
      switch (complaint) {
        case "acknowledges position 5" ->
            peer.frame(
                Header.ACK, CIRCUIT, ByteBuffer.allocate(16).order(LITTLE_ENDIAN).putLong(0, 5), 0);
        case "over the limit" -> peer.frame(Header.MESSAGE, large, NO_FRONT, Integer.MAX_VALUE);
        case "belongs to no message" -> peer.frame(Header.FRAGMENT, CIRCUIT, NO_FRONT, 100);
        case "starts inside another" -> {
          peer.frame(Header.MESSAGE, large, NO_FRONT, 1000);
          peer.frame(Header.MESSAGE, CIRCUIT, NO_FRONT, 0);
        }
        case "is on circuit 31" -> peer.frame(Header.MESSAGE, RawPeer.REGIONS, NO_FRONT, 0);
        default -> peer.frame(Header.HELLO, 0, NO_FRONT, 0);
      }
      peer.awaitClose();
    }

    atServer.awaitEvent("closed");
    assertThat(atServer.events).containsExactly("accepted", "reset", "closed");
    assertThat(atServer.causes.element())
        .hasMessageContaining("'raw' at")
        .hasMessageContaining(complaint);
    checkStillServes(server);
  }
}
