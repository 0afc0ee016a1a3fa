package org.cuttle.tcp.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.BindException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.cuttle.tcp.socket.PolledSocket;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A poller that has spun for long enough to arm its sockets. Their peers are the JDK's. */
@Timeout(60)
class AioPollsTest {
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  /** More selects than it takes to arm the most sockets that can be. */
  private static final int ENOUGH_SELECTS = 4 * AioPolls.MAX_SOCKETS;

  private static final int UNUSED_DESCRIPTOR = 50_000;

  private final ByteBuffer buffer = ByteBuffer.allocateDirect(1024);
  private final List<Pair> pairs = new ArrayList<>();
  private LinuxPoller poller;
  private PolledSocket listener;
  private boolean skippedEpoll;

  @BeforeAll
  static void needsAio() throws IOException {
    assumeTrue(
        Files.readString(Path.of("/proc/self/status")).contains("Seccomp:\t0"),
        "AIO is not used under a seccomp filter");
    AioContext context = AioContext.tryOpen(Libc.newErrno(), 1);
    assumeTrue(System.getenv("CI") != null || context != null, "the kernel refuses AIO");
    context.close();
  }

  @BeforeEach
  void spin() throws IOException {
    poller = new LinuxPoller();
    listener = poller.listen(new InetSocketAddress(LOOPBACK, 0), 16);
    listener.watch(poller, PolledSocket.READ, _ -> {});
    while (pairs.size() < LinuxPoller.FEW_SOCKETS) {
      new Pair();
    }
    Pair pair = pairs.getFirst();
    for (int spin = 0; spin < AioPolls.OPEN_AFTER_SPINS; spin++) {
      assertThat(armsAll(4)).as("before it is worth a context").isFalse();
      pair.sendAndAwait();
    }
  }

  @AfterEach
  void close() throws IOException {
    for (Pair pair : List.copyOf(pairs)) {
      pair.close();
    }
    listener.close();
    poller.close();
  }

  @Test
  void everySocketIsHeardOfWithoutEpoll() throws IOException {
    while (pairs.size() < AioPolls.MAX_SOCKETS - 1) {
      new Pair();
    }
    for (Pair pair : pairs) {
      do {
        assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
        pair.sendAndAwait();
      } while (!pair.wasHeardOfByTheRing && !Thread.currentThread().isInterrupted());
      assertThat(pair.wasHeardOfByTheRing).isTrue();
    }
  }

  /** Descriptors are used again while their old polls are outstanding, and the ring wraps. */
  @Test
  void noByteIsMissedWhileSocketsComeAndGo() throws IOException {
    SplittableRandom random = new SplittableRandom(1);
    for (int step = 0; step < 20_000; step++) {
      Pair pair = pairs.get(random.nextInt(pairs.size()));
      switch (random.nextInt(40)) {
        case 0 -> {
          if (pairs.size() > 8) {
            pair.close();
          }
          new Pair();
        }
        case 1 -> {
          pair.near.unwatch();
          pair.near.setInterest(PolledSocket.READ);
        }
        case 2 -> poller.await(0);
        case 3, 4, 5, 6 -> pair.send();
        default -> pair.sendAndAwait();
      }
      for (int passes = random.nextInt(12); passes > 0; passes--) {
        pass();
      }
    }
    passUntil(() -> pairs.stream().allMatch(pair -> pair.unread == 0));
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
  }

  @Test
  void aSocketThatStartsToWaitForRoomIsHeardOfAtOnce() {
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
    pairs.getFirst().near.setInterest(PolledSocket.READ | PolledSocket.WRITE);
    pass();
    assertThat(pairs.getFirst().lastOperations).isEqualTo(PolledSocket.WRITE);
  }

  @Test
  void aResetIsHeardOf() throws IOException {
    Pair pair = pairs.getFirst();
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
    pair.far.setSoLinger(true, 0);
    pair.far.close();
    assertThatThrownBy(() -> passUntil(() -> false)).hasMessageContaining("reset");
  }

  @Test
  void theCloseOfAnArmedStreamReachesItsPeer() throws IOException {
    Pair pair = pairs.getFirst();
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
    pair.near.close();
    pair.far.setSoTimeout(30_000);
    assertThat(pair.far.getInputStream().read()).isEqualTo(-1);
  }

  @Test
  void anArmedListenersPortIsFreeAsSoonAsItCloses() throws IOException {
    int port = listener.localAddress().getPort();
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
    listener.close();
    try (ServerSocket next = new ServerSocket(port, 1, LOOPBACK)) {
      assertThat(next.getLocalPort()).isEqualTo(port);
    }
  }

  @Test
  void anArmedDatagramSocketGoesAwayAfterItCloses() throws IOException {
    PolledSocket socket =
        poller.openSender(LOOPBACK, NetworkInterface.getByInetAddress(LOOPBACK), 0);
    socket.watch(poller, PolledSocket.READ, _ -> {});
    InetSocketAddress address = socket.localAddress();
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
    assertThat(isFree(address)).isFalse();
    socket.close();
    passUntil(() -> isFree(address));
  }

  @Test
  void tooManySocketsAreLeftToEpoll() throws IOException {
    while (pairs.size() < AioPolls.MAX_SOCKETS) {
      new Pair();
    }
    assertThat(armsAll(ENOUGH_SELECTS)).isFalse();
    pairs.getLast().sendAndAwait();
    pairs.getLast().close();
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
  }

  /** Their polls complete while nobody looks at the ring. */
  @Test
  void socketsThatWereFewForAWhileAreArmedAgain() throws IOException {
    for (int round = 0; round < 2 * AioPolls.MAX_SOCKETS; round++) {
      assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
      pairs.getFirst().close();
      for (Pair pair : pairs) {
        pair.sendAndAwait();
      }
      assertThat(armsAll(ENOUGH_SELECTS)).isFalse();
      new Pair();
      assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
      for (Pair pair : pairs) {
        pair.sendAndAwait();
      }
    }
  }

  @Test
  void aWorkerThatSleepsAtOnceArmsNothing() {
    for (int i = 0; i < ENOUGH_SELECTS; i++) {
      assertThat(armsAll(1)).isFalse();
      poller.await(0);
    }
  }

  @Test
  void norDoesAVirtualThread() throws Exception {
    FutureTask<Boolean> armed = new FutureTask<>(() -> armsAll(ENOUGH_SELECTS));
    Thread.startVirtualThread(armed);
    assertThat(armed.get()).isFalse();
  }

  @Test
  void aCloseGivesTheContextBack() throws IOException {
    long before = mappedRings();
    poller.close();
    assertThat(mappedRings()).isEqualTo(before - 1);
    assertThat(poller.polls.takeCompleted()).isEqualTo(AioContext.NONE);
  }

  @Test
  void aContextThatTheKernelRefusesIsNoFailure() {
    assertThat(AioContext.tryOpen(Libc.newErrno(), Integer.MAX_VALUE)).isNull();
  }

  /** The filter allows everything, and ends with the thread that has it. */
  @Test
  void noContextIsAskedForUnderASeccompFilter() throws Exception {
    FutureTask<AioContext> filtered =
        new FutureTask<>(
            () -> {
              installFilter();
              return AioContext.tryOpen(Libc.newErrno(), 1);
            });
    Thread.ofPlatform().start(filtered);
    assertThat(filtered.get()).isNull();
  }

  /** Epoll refuses a socket when it is short of memory or of watches, and here for its number. */
  @ParameterizedTest
  @ValueSource(ints = {PolledSocket.READ, PolledSocket.WRITE})
  void aSocketThatEpollRefusesLeavesNoTrace(int interest) {
    LinuxSocket socket = (LinuxSocket) pairs.getFirst().near;
    assertThatThrownBy(() -> poller.change(socket, UNUSED_DESCRIPTOR, 0, interest))
        .isInstanceOf(SocketException.class);
    assertThat(armsAll(ENOUGH_SELECTS)).isTrue();
  }

  private boolean armsAll(int selects) {
    for (int i = 0; i < selects && !poller.polls.coverAll(); i++) {
      pass();
    }
    return poller.polls.coverAll();
  }

  private void passUntil(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      assertThat(Thread.currentThread().isInterrupted()).as("timed out").isFalse();
      pass();
    }
  }

  private void pass() {
    skippedEpoll = poller.polls.coverAll();
    poller.select();
    while (poller.readyCount() > 0) {
      poller.serveNext();
    }
  }

  private static void installFilter() {
    int prctl = "amd64".equals(System.getProperty("os.arch")) ? 157 : 167;
    int setNoNewPrivileges = 38;
    int setSeccomp = 22;
    int filterMode = 2;
    try (Arena arena = Arena.ofConfined()) {
      // One instruction: BPF_RET, with SECCOMP_RET_ALLOW.
      MemorySegment allow = arena.allocateFrom(JAVA_INT, 6, 0x7fff0000);
      MemorySegment program = arena.allocateFrom(JAVA_LONG, 1, allow.address());
      MemorySegment errno = Libc.newErrno();
      assertThat(Libc.SYSCALL.call(errno, prctl, setNoNewPrivileges, 1)).isZero();
      assertThat(Libc.SYSCALL.call(errno, prctl, setSeccomp, filterMode, program.address(), 0, 0))
          .isZero();
    }
  }

  private static boolean isFree(InetSocketAddress address) {
    try (DatagramSocket _ = new DatagramSocket(address)) {
      return true;
    } catch (BindException taken) {
      return false;
    } catch (SocketException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static long mappedRings() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.contains("[aio]"))
        .count();
  }

  private final class Pair {
    final Socket far = new Socket(LOOPBACK, listener.localAddress().getPort());
    PolledSocket near;
    long unread;
    int lastOperations;
    boolean wasHeardOfByTheRing;

    Pair() throws IOException {
      far.setTcpNoDelay(true);
      while (near == null) {
        near = listener.accept(0);
      }
      near.watch(poller, PolledSocket.READ, this::onReady);
      pairs.add(this);
    }

    void send() throws IOException {
      far.getOutputStream().write(1);
      unread++;
    }

    void sendAndAwait() throws IOException {
      send();
      passUntil(() -> unread == 0);
    }

    void close() throws IOException {
      pairs.remove(this);
      near.close();
      far.close();
    }

    private void onReady(int operations) {
      lastOperations = operations;
      try {
        long bytes = near.read(null, 0, buffer.clear());
        unread -= bytes;
        wasHeardOfByTheRing = bytes > 0 && skippedEpoll;
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
