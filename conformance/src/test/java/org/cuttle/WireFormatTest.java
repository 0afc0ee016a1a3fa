package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Refusal;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Plays each end of a recorded conversation, and expects the other end's bytes. If this fails, the
 * wire format has changed. Where that was meant, update the recording and the manual, and raise
 * {@link Greeting#VERSION} if the current version has been released.
 */
class WireFormatTest {
  private static final HexFormat HEX = HexFormat.of();
  private static final int PREFACE_BYTES = 8;

  /** A request with any shorter time-out says how much of it is left, which differs in each run. */
  private static final Duration NO_LIMIT = Duration.ofDays(365);

  @Test
  void aRecordedDiallerIsServed() throws Exception {
    try (Messenger server = server();
        Socket socket = new Socket(server.address().host(), server.address().port())) {
      play(socket, '>');
    }
  }

  @Test
  void aRecordedAcceptorIsUnderstood() throws Exception {
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      CompletableFuture<Void> dialler = Rig.async(() -> converse(listener.getLocalPort()));
      try (Socket socket = listener.accept()) {
        play(socket, '<');
      }
      dialler.get();
    }
  }

  /** The frame's header and the greeting's first four bytes are the same in every version. */
  @ParameterizedTest
  @ValueSource(ints = {Greeting.VERSION - 1, Greeting.VERSION + 1})
  void aDiallerOfAnotherVersionIsRefusedInWordsThatNameBoth(int version) throws Exception {
    try (Log log = new Log();
        Messenger server = server();
        RawPeer peer = new RawPeer(server.address())) {
      peer.write(HEX.parseHex("c043544cffffffff"));
      ByteBuffer greeting = ByteBuffer.allocate(4).order(LITTLE_ENDIAN);
      peer.frame(0xC1, 0, greeting.putChar((char) version).putChar((char) version).flip(), 0);
      ByteBuffer answer = peer.readFrame();
      assertThat(answer.get(0)).isEqualTo((byte) 0xC3);
      Refusal refusal = Refusal.decode(answer.position(24));
      String versions = "a greeting of version %d reached a node of version 2".formatted(version);
      assertThat(refusal.reason()).isEqualTo(1);
      assertThat(refusal.text()).contains(versions);
      log.await(versions);
    }
  }

  @Test
  void refusalsAndDatagramsKeepTheirBytes() throws Exception {
    ByteBuffer refusal =
        ByteBuffer.wrap(HEX.parseHex("0400000002000000026e6f")).order(LITTLE_ENDIAN);
    assertThat(new Refusal(Refusal.WRONG_WORKER, 2, "no").encode()).isEqualTo(refusal);
    assertThat(Refusal.decode(refusal)).isEqualTo(new Refusal(4, 2, "no"));
    assertThat(HEX.formatHex(new Refusal(4, 2, "no").from(7, "n").encode().array(), 0, 21))
        .isEqualTo("0400000002000000026e6f" + "0700000000000000" + "016e");

    int group = DatagramHeader.groupNumber("default", new InetSocketAddress("239.1.2.3", 7000));
    ByteBuffer datagram = ByteBuffer.allocate(DatagramHeader.BYTES + 1).order(LITTLE_ENDIAN);
    new DatagramHeader(group, 0x1122, true).write(datagram, 7, 9, 3, 1, new Checksum());
    assertThat(HEX.formatHex(datagram.array()))
        .isEqualTo("c0435444b092d1cc8302745d07000000221100000000000009000000000000000300010200");
    assertThat(DatagramHeader.check(datagram, 0, datagram.capacity(), group, new Checksum()))
        .isEqualTo(DatagramHeader.Verdict.SOUND);
  }

  static Messenger server() throws IOException {
    return Messenger.builder("server")
        .type("osd")
        .applicationVersion(7)
        .chunkSize(4096)
        .bind("tcp://127.0.0.1:0")
        .dispatcher(
            (connection, message) -> {
              if (!message.isRequest()) {
                connection.forward(message);
              } else if (message.data().length() == 0) {
                message.fail("empty");
              } else {
                message.reply(Envelope.of(message));
              }
            })
        .start();
  }

  /**
   * A bundle, a bundled request with a context, a whole frame, fragments, a failure and a farewell.
   */
  static void converse(int port) throws Exception {
    Recorder recorder = new Recorder();
    try (Messenger client =
        Messenger.builder("client").chunkSize(4096).dispatcher(recorder).start()) {
      Connection connection =
          client.connect("tcp://127.0.0.1:" + port).awaitConnected(Rig.PATIENCE);
      assertThat(connection.peer().orElseThrow())
          .extracting(Peer::name, Peer::type, Peer::applicationVersion)
          .containsExactly("server", "osd", 7L);
      connection.execute(
          () -> List.of(1, 2).forEach(type -> connection.send(Rig.message(type, 3))));
      assertThat(recorder.awaitTypes(2)).containsExactly(1, 2);
      for (Envelope request :
          List.of(
              Rig.message(3, 5).context("k", "v"),
              Rig.message(4, 1025).priority(Priority.URGENT).front(new byte[] {1, 2}),
              Rig.message(5, 4097).priority(Priority.LOW))) {
        try (RetainedMessage reply = connection.requestBlocking(request, NO_LIMIT)) {
          assertThat(Rig.isIntact(reply) && reply.data().length() > 0).isTrue();
        }
      }
      assertThatThrownBy(() -> connection.requestBlocking(new Envelope(6), NO_LIMIT))
          .hasMessageEndingWith("empty");
    }
    assertThat(recorder.faults).isEmpty();
    assertThat(recorder.undelivered).isEmpty();
  }

  /** Each line has a direction, {@code >} from the dialler, and then the preface or one frame. */
  private static void play(Socket socket, char own) throws IOException {
    socket.setSoTimeout((int) Rig.PATIENCE.toMillis());
    String recording =
        new String(
            WireFormatTest.class.getResourceAsStream("/conversation.txt").readAllBytes(), UTF_8);
    for (String line : recording.lines().toList()) {
      byte[] recorded = HEX.parseHex(line.substring(2));
      if (line.charAt(0) == own) {
        socket.getOutputStream().write(recorded);
      } else if (recorded.length == PREFACE_BYTES) {
        assertThat(socket.getInputStream().readNBytes(PREFACE_BYTES)).isEqualTo(recorded);
      } else if (!comesAtAnyTime(recorded)) {
        byte[] frame;
        do {
          frame = readFrame(socket.getInputStream());
        } while (comesAtAnyTime(frame));
        assertThat(HEX.formatHex(withoutRandomFields(frame)))
            .isEqualTo(HEX.formatHex(withoutRandomFields(recorded)));
      }
    }
  }

  static byte[] readFrame(InputStream in) throws IOException {
    ByteBuffer start = ByteBuffer.wrap(in.readNBytes(12)).order(LITTLE_ENDIAN);
    if (start.remaining() < 12) {
      throw new EOFException("The other end has closed");
    }
    int dataBytes = (start.get(1) & 0x20) != 0 ? 0 : start.getInt(4);
    int rest = start.getChar(2) + (start.get(0) == (byte) 0xCA ? 0 : 12 + dataBytes);
    return ByteBuffer.allocate(12 + rest).put(start).put(in.readNBytes(rest)).array();
  }

  private static boolean comesAtAnyTime(byte[] frame) {
    return frame[0] == (byte) 0xC5 || frame[0] == (byte) 0xC6;
  }

  /** A greeting's instance and token, and so its checksums. */
  private static byte[] withoutRandomFields(byte[] frame) {
    if (frame[0] == (byte) 0xC1 || frame[0] == (byte) 0xC2) {
      Arrays.fill(frame, 12, 24, (byte) 0);
      Arrays.fill(frame, 28, 52, (byte) 0);
    }
    return frame;
  }
}
