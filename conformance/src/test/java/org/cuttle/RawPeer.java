package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.OutputStream;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.frame.Token;

/** A socket that speaks the wire format by hand, with correct checksums and any content. */
final class RawPeer implements AutoCloseable {
  // Circuits of normal priority, and those of signals and of regions.
  static final int DEPTH_1 = 17;
  static final int MESSAGES = 18;
  static final int REPLIES = 19;
  static final int SIGNALS = 30;
  static final int REGIONS = 31;

  /** The credit of a circuit of depth 0 that SYNC does not list. */
  static final int BASE_CREDIT = 4352;

  private final Socket socket;
  String name = "raw";

  long instance = 1;
  InstanceKey key = new InstanceKey();

  /** The public key that it shows in place of its own, if any. */
  String claimedKey;

  Greeting welcome;
  private Token session;

  /** The silence that it claims to bear. The other end sends KEEPALIVE four times as often. */
  int silenceMillis = 60_000;

  /** Where it says that it listens. */
  String address = "";

  RawPeer(Address server) throws IOException {
    this(new Socket(server.host(), server.port()));
  }

  RawPeer(Socket socket) throws IOException {
    this.socket = socket;
    socket.setTcpNoDelay(true);
    socket.setSoTimeout((int) Rig.PATIENCE.toMillis());
  }

  /** Takes the next dialler, and passes over its preface. */
  static RawPeer accept(ServerSocket port) throws IOException {
    Socket socket = port.accept();
    socket.getInputStream().skipNBytes(8);
    return new RawPeer(socket);
  }

  /** Sends the preface and HELLO, and returns the kind of the answer. */
  int hello(Token token, int flags) throws IOException {
    write(new byte[] {(byte) 0xC0, 'C', 'T', 'L', -1, -1, -1, -1});
    frame(Header.HELLO, 0, greeting(token, flags), 0);
    ByteBuffer answer = readFrame();
    int kind = answer.get(0) & 0xFF;
    welcome = kind == Header.WELCOME ? Greeting.decode(answer.position(Header.BYTES)) : null;
    session = token;
    return kind;
  }

  /** Sends the SYNC of a new session, which lists no circuit, with its proof if one is due. */
  void sendSync() throws IOException {
    ByteBuffer body = ByteBuffer.allocate(8);
    if (welcome.has(Greeting.SYMMETRIC)) {
      body = key.agreeWith(welcome.key(), session).own(Header.SYNC).appendTo(body);
    }
    frame(Header.SYNC, 0, body, 0);
  }

  /** Takes a dialler's preface and HELLO, and agrees to what it asks for. */
  void sendWelcome() throws IOException {
    socket.getInputStream().skipNBytes(8);
    Greeting hello = Greeting.decode(readFrame().position(Header.BYTES));
    Token token =
        hello.has(Greeting.SYMMETRIC)
            ? key.agreeWith(hello.key(), hello.token()).own(Header.WELCOME)
            : hello.token();
    frame(Header.WELCOME, 0, greeting(token, hello.flags()), 0);
  }

  ByteBuffer greeting(Token token, int flags) {
    return new Greeting(
            instance,
            token,
            flags,
            0,
            0,
            1 << 20,
            1024,
            silenceMillis,
            0,
            "default",
            name,
            "client",
            claimedKey != null ? claimedKey : key.publicText(),
            address,
            "",
            List.of())
        .encode();
  }

  RawPeer connect() throws IOException {
    return connect(new Token(1, 2));
  }

  RawPeer connect(Token token) throws IOException {
    assertThat(hello(token, Greeting.LOSSLESS)).isEqualTo(Header.WELCOME);
    sendSync();
    assertThat(readKind()).isEqualTo(Header.SYNC);
    return this;
  }

  /** Asks for a limit, and returns the one that it is given, which may be higher. */
  long demand(int circuit, long wanted) throws IOException {
    frame(Header.DEMAND, circuit, numbers(wanted, 0), 0);
    long limit;
    do {
      limit = awaitFrame(Header.ACK, circuit).getLong(Header.BYTES + Long.BYTES);
    } while (limit < wanted);
    return limit;
  }

  /** Gets the credit for a large message, which must be its first, and sends the first frame. */
  void announce(int dataLength) throws IOException {
    demand(MESSAGES, Header.BYTES + dataLength);
    frame(Header.MESSAGE, MESSAGES | Header.FRAGMENTED, numbers(), dataLength);
  }

  static ByteBuffer numbers(long... numbers) {
    ByteBuffer out = ByteBuffer.allocate(numbers.length * Long.BYTES).order(LITTLE_ENDIAN);
    out.asLongBuffer().put(numbers);
    return out;
  }

  /** Sends a header and a front. Any data that it claims is the caller's to write. */
  void frame(int kind, int flags, ByteBuffer front, int dataLength) throws IOException {
    frame(kind, flags, 0, front, dataLength);
  }

  void frame(int kind, int flags, int type, ByteBuffer front, int dataLength) throws IOException {
    write(encode(kind, flags, type, front, dataLength));
  }

  static byte[] encode(int kind, int flags, int type, ByteBuffer front, int dataLength) {
    Checksum checksum = new Checksum();
    ByteBuffer out = ByteBuffer.allocate(Header.BYTES + front.remaining()).order(LITTLE_ENDIAN);
    out.put(Header.BYTES, front, front.position(), front.remaining());
    Header header = new Header().reset(kind, flags, type);
    header.frontLength = front.remaining();
    header.frontChecksum = checksum.of(out, Header.BYTES, header.frontLength);
    header.dataLength = dataLength;
    header.write(out, 0, checksum);
    return out.array();
  }

  void write(byte[] bytes) throws IOException {
    socket.getOutputStream().write(bytes);
  }

  /** Returns once the other end has closed. */
  void awaitClose() throws IOException {
    try {
      socket.getInputStream().transferTo(OutputStream.nullOutputStream());
    } catch (SocketException reset) {
      // Closed with some of these bytes unread.
    }
  }

  byte[] readToTheEnd() throws IOException {
    return socket.getInputStream().readAllBytes();
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }

  int readKind() throws IOException {
    return readFrame().get(0) & 0xFF;
  }

  /** Passes over all other frames, and answers each KEEPALIVE, so that it is not taken for dead. */
  ByteBuffer awaitFrame(int kind, int circuit) throws IOException {
    Header header = new Header();
    ByteBuffer frame;
    do {
      frame = readFrame();
      header.read(frame, 0);
      if (header.kind == Header.KEEPALIVE) {
        frame(Header.KEEPALIVE, 0, numbers(), 0);
      }
    } while (header.kind != kind || header.circuit() != circuit);
    return frame;
  }

  ByteBuffer readFrame() throws IOException {
    return ByteBuffer.wrap(WireFormatTest.readFrame(socket.getInputStream())).order(LITTLE_ENDIAN);
  }
}
