package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.cuttle.Connection.State;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.frame.Transcript;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

/** Strangers who speak the handshake by hand, and have only what they could record or be told. */
class ForgedProofTest extends Rig {
  private static final byte[] PREFACE = {(byte) 0xC0, 'C', 'T', 'L', -1, -1, -1, -1};

  private final Recorder atNode = Recorder.echoing();

  ForgedProofTest() {
    super(Fabric.TCP);
  }

  private Messenger node(String name) throws IOException {
    return start(builder(name, atNode).secret(SecretTest.secrets(SecretTest.OLD)).bind(anyPort()));
  }

  private static ServerSocket listen() throws IOException {
    return new ServerSocket(0, 5, InetAddress.getLoopbackAddress());
  }

  private static Address addressOf(ServerSocket socket) {
    return new Address("tcp", "127.0.0.1", socket.getLocalPort());
  }

  private static RawPeer dial(Messenger node) throws IOException {
    RawPeer peer = new RawPeer(node.address());
    peer.write(PREFACE);
    return peer;
  }

  private static byte[] relay(RawPeer from, RawPeer to, int kind) throws IOException {
    byte[] frame = from.readFrame().array();
    assertThat(frame[0] & 0xFF).isEqualTo(kind);
    to.write(frame);
    return frame;
  }

  @Test
  void neitherEndsPartOfARecordedHandshakeCanBeReplayed() throws Exception {
    Messenger server = node("server");
    Messenger client = node("client");
    try (ServerSocket wiretap = listen()) {
      Connection first = client.connect(addressOf(wiretap), Policy.lossyClient());
      List<byte[]> recorded;
      try (RawPeer dialler = RawPeer.accept(wiretap);
          RawPeer acceptor = dial(server)) {
        recorded =
            List.of(
                relay(dialler, acceptor, Header.HELLO),
                relay(acceptor, dialler, Header.CHALLENGE),
                relay(dialler, acceptor, Header.PROOF),
                relay(acceptor, dialler, Header.PROOF),
                relay(acceptor, dialler, Header.WELCOME));
        relay(dialler, acceptor, Header.SYNC);
        relay(acceptor, dialler, Header.SYNC);
        first.awaitConnected(PATIENCE);
      }

      try (RawPeer stranger = dial(server)) {
        stranger.write(recorded.get(0));
        assertThat(stranger.readKind()).isEqualTo(Header.CHALLENGE);
        stranger.write(recorded.get(2));
        assertThat(
                Refusal.decode(stranger.awaitFrame(Header.REFUSE, 0).position(Header.BYTES))
                    .reason())
            .isEqualTo(Refusal.UNAUTHENTICATED);
      }
      assertThat(count(server, Counter.CREDENTIALS_REFUSED)).isOne();

      Connection second = client.connect(addressOf(wiretap));
      try (RawPeer stranger = RawPeer.accept(wiretap)) {
        assertThat(stranger.readKind()).isEqualTo(Header.HELLO);
        stranger.write(recorded.get(1));
        assertThat(stranger.readKind()).isEqualTo(Header.PROOF);
        stranger.write(recorded.get(3));
        stranger.write(recorded.get(4));
        SecretTest.assertRefused(second, "it cannot prove that it holds the secret");
      }
    }
    SecretTest.call(client.connect(server.address()));
  }

  @Test
  void aDiallersOwnProofIsOfNoUseAsTheAnswerToIt() throws Exception {
    try (ServerSocket port = listen()) {
      Connection connection = node("client").connect(addressOf(port));
      try (RawPeer stranger = RawPeer.accept(port)) {
        Greeting hello = Greeting.decode(stranger.readFrame().position(Header.BYTES));
        stranger.frame(
            Header.CHALLENGE, 0, stranger.greeting(hello.token(), Greeting.WANTS_SECRET), 0);
        stranger.frame(
            Header.PROOF, 0, stranger.readFrame().slice(Header.BYTES, Transcript.PROOF_BYTES), 0);
        stranger.frame(Header.WELCOME, 0, hello.encode(), 0);
        SecretTest.assertRefused(connection, "it cannot prove that it holds the secret");
      }
    }
  }

  @Test
  void aNodeDoesNotAnswerItsOwnChallengeForAStranger() throws Exception {
    Messenger node = node("node");
    try (ServerSocket port = listen()) {
      Connection connection = node.connect(addressOf(port));
      try (RawPeer dialler = RawPeer.accept(port);
          RawPeer acceptor = dial(node)) {
        relay(dialler, acceptor, Header.HELLO);
        relay(acceptor, dialler, Header.CHALLENGE);
        assertThat(dialler.readToTheEnd()).as("what follows its own challenge").isEmpty();
      }
      await("the cause", () -> node.dump().contains("the address leads back to this messenger"));
      connection.markDown();
    }
    assertThat(atNode.events).doesNotContain("accepted", "connected");
    SecretTest.call(node.connect(node.address()));
  }

  @Test
  void aStrangerOnThePeersPortCannotEndASessionWithARefusal() throws Exception {
    Messenger server = node("server");
    Faults faults = new Faults(1);
    Messenger client =
        start(builder("client", atNode, faults).secret(SecretTest.secrets(SecretTest.OLD)));
    Connection connection = client.connect(server.address());
    SecretTest.call(connection);
    long instance = Internals.instanceOf(server);
    server.stopListening();

    try (ServerSocket port =
        new ServerSocket(server.address().port(), 5, InetAddress.getLoopbackAddress())) {
      faults.breakAll();
      for (int reason : List.of(Refusal.UNKNOWN_SESSION, Refusal.REJECTED, Refusal.BUSY)) {
        try (RawPeer stranger = RawPeer.accept(port)) {
          assertThat(
                  Greeting.decode(stranger.readFrame().position(Header.BYTES))
                      .has(Greeting.RESUMING))
              .isTrue();
          stranger.frame(
              Header.REFUSE, 0, new Refusal(reason, "no").from(instance, "server").encode(), 0);
          stranger.awaitClose();
        }
      }
    }
    assertThat(connection.state()).isEqualTo(State.WAITING);
    List.of(client, server).forEach(Messenger::markDownAll);
  }

  @Test
  void aSupplierThatHangsLeavesTheLastSecretInUse() throws Exception {
    Semaphore answers = new Semaphore(1);
    Messenger server =
        start(
            builder("server", atNode)
                .bind(anyPort())
                .secret(
                    () -> {
                      answers.acquire();
                      return SecretTest.secrets(SecretTest.OLD).call();
                    }));
    Messenger client = node("client");
    SecretTest.call(client.connect(server.address()));
    SecretTest.call(client.connect(server.address()));
    assertThat(answers.getQueueLength()).isOne();
    answers.release();
  }

  @Test
  void noMessageIsTakenBeforeTheProof() throws Exception {
    Messenger server = node("server");
    for (int kind : List.of(Header.SYNC, Header.MESSAGE, Header.CREDENTIAL, Header.HELLO)) {
      try (RawPeer stranger = new RawPeer(server.address())) {
        assertThat(stranger.hello(new Token(1, 2), Greeting.LOSSLESS)).isEqualTo(Header.CHALLENGE);
        stranger.frame(kind, RawPeer.MESSAGES, RawPeer.numbers(0), 0);
        stranger.awaitClose();
      }
    }
    await("four refusals", () -> count(server, Counter.STRANGERS_REFUSED) == 4);
    assertThat(atNode.events).isEmpty();
  }
}
