package org.cuttle.tcp;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.memory.MemoryManager;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.Reservation;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportMemory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** One driver on loopback, polled by the test, with no messenger above it. */
@ParameterizedClass(name = "portable: {0}")
@ValueSource(booleans = {false, true})
class TcpDriverTest {
  private static final int MAX_HANDSHAKES = 2;
  private static final Duration HANDSHAKE_TIMEOUT = Duration.ofSeconds(10);

  private final ByteBuffer readBuffer = ByteBuffer.allocateDirect(64 * 1024).order(LITTLE_ENDIAN);
  private final List<String> refusals = new ArrayList<>();
  private final List<Integer> hints = new ArrayList<>();
  private final List<End> ends = new ArrayList<>();
  private final TcpProvider provider;
  private Driver driver;
  private InetSocketAddress address;
  private long nowNanos;
  private long tickNanos = 1000;

  TcpDriverTest(boolean portable) {
    provider = portable ? TcpProvider.portable() : new TcpProvider();
  }

  private TransportContext context;

  @BeforeEach
  void listen() throws IOException {
    Cluster unused = Cluster.allocate(4096, 1, HugePages.OFF);
    context =
        new TransportContext(
            new MemoryManager(unused, unused), 1, null, 0, HANDSHAKE_TIMEOUT, MAX_HANDSHAKES);
    driver = provider.open(context).newDriver(new Host());
    address = driver.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
  }

  @AfterEach
  void close() {
    ends.forEach(end -> end.link.close());
    driver.stopListening(address);
    driver.close();
  }

  @Test
  void theWorkerHintReachesTheAcceptorAndIsNoPartOfTheBytes() throws IOException {
    End near = dial(5);
    near.link.write(pieces(1, 2, 3));
    pollUntil(() -> ends.getLast().received.size() == 3);
    assertThat(hints).containsExactly(5);
    assertThat(ends.getLast().received.toByteArray()).containsExactly(1, 2, 3);
  }

  @Test
  void aClosedLinkWritesNothingToTheLinkThatHasItsDescriptorNext() throws IOException {
    End old = dial(0);
    old.link.close();
    End next = dial(0);
    Pieces late = pieces(9);
    old.link.write(late);
    next.link.write(pieces(1));
    pollUntil(() -> ends.getLast().received.size() > 0);
    assertThat(late.count()).isOne();
    assertThat(ends.getLast().received.toByteArray()).containsExactly(1);
  }

  @Test
  void aFullSocketLeavesPiecesOverAndSaysWhenItHasRoom() throws IOException {
    End near = dial(0);
    ByteBuffer bytes = ByteBuffer.allocateDirect(32 << 20);
    for (int at = 0; at < bytes.capacity(); at += Long.BYTES) {
      bytes.putLong(at, at);
    }
    Pieces pieces = new Pieces();
    pieces.add(
        bytes.duplicate(), MemorySegment.ofBuffer(bytes).address(), 0, bytes.capacity(), false);
    int writes = 0;
    for (; pieces.count() > 0; writes++) {
      near.writable = false;
      near.link.write(pieces);
      pollUntil(() -> near.writable || pieces.count() == 0);
    }
    pollUntil(() -> ends.getLast().received.size() == bytes.capacity());
    assertThat(writes).isGreaterThan(1);
    assertThat(ByteBuffer.wrap(ends.getLast().received.toByteArray()).mismatch(bytes))
        .isEqualTo(-1);
  }

  @Test
  void bytesGoStraightToALandingAndTheRestToTheHandler() throws IOException {
    End near = dial(0);
    End far = ends.getLast();
    ByteBuffer landing = ByteBuffer.allocateDirect(2);
    far.landing = landing;
    near.link.write(pieces(1, 2, 3));
    pollUntil(() -> far.received.size() == 1);
    assertThat(far.landed).isEqualTo(2);
    assertThat(landing.clear()).isEqualTo(ByteBuffer.wrap(new byte[] {1, 2}));
    assertThat(far.received.toByteArray()).containsExactly(3);
  }

  @Test
  void aCloseReachesThePeerAfterItsBytes() throws IOException {
    End near = dial(0);
    End far = ends.getLast();
    near.link.write(pieces(7));
    near.link.close();
    pollUntil(() -> far.failure != null);
    assertThat(far.received.toByteArray()).containsExactly(7);
    assertThat(far.failure).hasMessage("the peer closed the link");
    assertThat(near.failure).isNull();
  }

  /** The clock stands still, so a link that was served only at intervals would never be. */
  @Test
  void aBusyLinkDelaysNoOther() throws IOException {
    End busy = dial(0);
    End busyFar = ends.getLast();
    End quiet = dial(0);
    End quietFar = ends.getLast();
    tickNanos = 0;
    for (int round = 1; round <= 100; round++) {
      int sent = round;
      busy.link.write(pieces(1));
      pollUntil(() -> busyFar.received.size() == sent);
    }
    quiet.link.write(pieces(2));
    for (int pass = 0; pass < 1_000_000 && quietFar.received.size() == 0; pass++) {
      driver.poll(nowNanos);
    }
    assertThat(quietFar.received.toByteArray()).containsExactly(2);
  }

  @Test
  void everyLinkIsServedAsTheirNumberRisesAndFalls() throws IOException {
    for (int pairs = 0; pairs < 5; pairs++) {
      dial(0);
      sendOnEach();
    }
    while (!ends.isEmpty()) {
      End far = ends.removeLast();
      ends.removeLast().link.close();
      pollUntil(() -> far.failure != null);
      sendOnEach();
    }
  }

  @Test
  void aWildcardListenerSeesAnIpv4PeerAsOne() throws IOException {
    InetSocketAddress any =
        driver.listen(new InetSocketAddress(InetAddress.ofLiteral("0.0.0.0"), 0));
    InetSocketAddress usual = address;
    address = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), any.getPort());
    dial(0);
    assertThat(ends.getLast().link.remoteAddress().getAddress()).isEqualTo(address.getAddress());
    driver.stopListening(any);
    address = usual;
  }

  @Test
  void aStrangerIsTurnedAwayAtItsFirstWrongByte() throws IOException {
    try (Socket stranger = new Socket(address.getAddress(), address.getPort())) {
      stranger.getOutputStream().write('G');
      pollUntil(() -> !refusals.isEmpty());
    }
    assertThat(refusals).containsExactly("it does not speak Cuttle's protocol");
    assertThat(hints).isEmpty();
  }

  @Test
  void silentSocketsMakeWayAndThenTimeOut() throws IOException {
    try (Socket _ = new Socket(address.getAddress(), address.getPort());
        Socket _ = new Socket(address.getAddress(), address.getPort());
        Socket _ = new Socket(address.getAddress(), address.getPort())) {
      pollUntil(() -> refusals.size() == 1);
      nowNanos += HANDSHAKE_TIMEOUT.toNanos();
      pollUntil(() -> refusals.size() == 3);
    }
    assertThat(refusals)
        .containsExactly(
            "it said nothing, and maxHandshakes was reached",
            "it connected and said nothing",
            "it connected and said nothing");
  }

  /**
   * Returns the dialler's end, once both are open. The acceptor's is then the last of {@link
   * #ends}.
   */
  private End dial(int workerHint) throws IOException {
    End near = new End();
    ends.add(near);
    near.link = driver.dial(address, workerHint, near);
    pollUntil(() -> near.open && ends.getLast() != near && ends.getLast().open);
    return near;
  }

  private void sendOnEach() throws IOException {
    for (End end : ends) {
      end.received.reset();
      end.link.write(pieces(1));
    }
    pollUntil(() -> ends.stream().allMatch(end -> end.received.size() == 1));
  }

  private void pollUntil(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      assertThat(Thread.currentThread().isInterrupted()).as("timed out").isFalse();
      if (driver.poll(nowNanos += tickNanos) == 0 && driver.prepareToSleep(nowNanos) > 0) {
        driver.waiter().await(1_000_000);
      }
      driver.endPass();
    }
  }

  private static Pieces pieces(int... values) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(values.length);
    IntStream.of(values).forEach(value -> bytes.put((byte) value));
    Pieces pieces = new Pieces();
    pieces.add(bytes, MemorySegment.ofBuffer(bytes.clear()).address(), 0, values.length, false);
    return pieces;
  }

  private static final class End implements LinkHandler {
    final ByteArrayOutputStream received = new ByteArrayOutputStream();
    Link link;
    ByteBuffer landing;
    IOException failure;
    int landed;
    boolean open;
    boolean writable;

    @Override
    public void onOpen() {
      open = true;
    }

    @Override
    public void onBytes(ByteBuffer buffer, int offset, int length) {
      byte[] bytes = new byte[length];
      buffer.clear().get(offset, bytes);
      received.writeBytes(bytes);
    }

    @Override
    public ByteBuffer landing(int leastBytes) {
      return landing;
    }

    @Override
    public Reservation reserve(int length) {
      throw new AssertionError("TCP moves nothing out of line");
    }

    @Override
    public void onLanded(int length) {
      landed += length;
      landing = null;
    }

    @Override
    public void onWritable() {
      writable = true;
    }

    @Override
    public void count(Counter counter, long amount) {}

    @Override
    public void onFailure(IOException cause) {
      failure = cause;
      link.close();
    }
  }

  private final class Host implements DriverHost {
    @Override
    public TransportContext context() {
      return context;
    }

    @Override
    public long nowNanos() {
      return nowNanos;
    }

    @Override
    public void wake() {}

    @Override
    public ByteBuffer readBuffer() {
      return readBuffer;
    }

    @Override
    public TransportMemory allocate(int bytes) {
      throw new AssertionError("TCP needs no memory of its own");
    }

    @Override
    public boolean tryCharge(int bytes) {
      throw new AssertionError("TCP needs no memory of its own");
    }

    @Override
    public void refund(int bytes) {
      throw new AssertionError("TCP needs no memory of its own");
    }

    @Override
    public void accept(int workerHint, Incoming incoming) {
      hints.add(workerHint);
      End far = new End();
      ends.add(far);
      try {
        far.link = incoming.open(driver, far);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public void reportRefusal(Counter counter, String remote, String cause) {
      refusals.add(cause);
    }
  }
}
