package org.cuttle.bench.echo;

import static java.util.Objects.requireNonNull;

import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.ImageFragmentAssembler;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.FragmentHandler;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The echo on Aeron over UDP. Each end has a media driver of its own. The end's one thread invokes
 * that driver, because with more threads than cores the threads would only take turns. Frames are
 * as large as the loopback interface's packets allow.
 */
final class AeronEcho implements Echo {
  private static final int STREAM = 1;
  private static final int TERM_BYTES = 16 << 20;

  /** Aeron takes a message of up to an eighth of a term, and each has its checksum in front. */
  static final int MAX_SIZE = TERM_BYTES / 8 - Integer.BYTES;

  private static final int WINDOW_BYTES = 2 << 20;
  private static final int FRAGMENT_BUDGET = 256;

  @Override
  public Server serve(Contender contender, Work work, String host) throws IOException {
    int port = freePortPair(host);
    End end =
        new End(
            host,
            "endpoint=" + host + ":" + port,
            "control-mode=dynamic|control=" + host + ":" + (port + 1));
    end.start(
        (buffer, offset, length, _) -> {
          end.check(buffer, offset, length);
          end.offer(buffer, offset, length);
        });
    return Echo.server(port, end);
  }

  @Override
  public Client dial(Contender contender, Work work, String host, int port, Load load) {
    End end =
        new End(
            host,
            "control-mode=dynamic|control=" + host + ":" + (port + 1),
            "endpoint=" + host + ":" + port);
    ByteBuffer payload = work.newPayload();
    UnsafeBuffer message =
        new UnsafeBuffer(
            ByteBuffer.allocateDirect(Integer.BYTES + work.size())
                .put(Integer.BYTES, payload, 0, work.size()));
    Runnable send =
        () -> {
          message.putInt(0, end.checksum(message, Integer.BYTES, work.size()));
          end.offer(message, 0, message.capacity());
        };
    end.schedule(() -> IntStream.range(0, work.opening(0)).forEach(_ -> send.run()), 0);
    end.start(
        (buffer, offset, length, _) -> {
          end.check(buffer, offset, length);
          if (load.onEchoes(1)) {
            send.run();
          }
        });
    end.opened.orTimeout(30, TimeUnit.SECONDS).join();
    return new Client() {
      @Override
      public void send() {
        send.run();
      }

      @Override
      public void schedule(Runnable task, long delayNanos) {
        end.schedule(task, delayNanos);
      }

      @Override
      public void close() throws IOException {
        end.close();
      }
    };
  }

  private static int freePortPair(String host) throws IOException {
    try (DatagramSocket probe = new DatagramSocket(0, InetAddress.getByName(host))) {
      return probe.getLocalPort() & ~1;
    }
  }

  private static final class End implements Closeable {
    final CompletableFuture<Boolean> opened = new CompletableFuture<>();

    private final CRC32C crc = new CRC32C();
    private final MediaDriver driver;
    private final Aeron aeron;
    private final Subscription in;
    private final ExclusivePublication out;
    private @Nullable Thread thread;
    private volatile @Nullable Runnable task;
    private long taskDueNanos;
    private volatile boolean stopped;

    End(String host, String inChannel, String outChannel) {
      int mtu = host.startsWith("127.") ? 63 * 1024 : 1408;
      driver =
          MediaDriver.launchEmbedded(
              new MediaDriver.Context()
                  .threadingMode(ThreadingMode.INVOKER)
                  .dirDeleteOnStart(true)
                  .dirDeleteOnShutdown(true)
                  .termBufferSparseFile(false)
                  .publicationTermBufferLength(TERM_BYTES)
                  .mtuLength(mtu)
                  .initialWindowLength(WINDOW_BYTES)
                  .socketRcvbufLength(2 * WINDOW_BYTES)
                  .socketSndbufLength(WINDOW_BYTES));
      aeron =
          Aeron.connect(
              new Aeron.Context()
                  .aeronDirectoryName(driver.aeronDirectoryName())
                  .useConductorAgentInvoker(true)
                  .driverAgentInvoker(driver.sharedAgentInvoker())
                  .preTouchMappedMemory(true));
      in = aeron.addSubscription("aeron:udp?" + inChannel, STREAM);
      out = aeron.addExclusivePublication("aeron:udp?" + outChannel, STREAM);
    }

    void start(FragmentHandler handler) {
      FragmentHandler assembler = new ImageFragmentAssembler(handler, 0, true);
      thread =
          Thread.ofPlatform()
              .name("aeron")
              .start(
                  () -> {
                    while (!stopped) {
                      invoke();
                      in.poll(assembler, FRAGMENT_BUDGET);
                      Runnable due = task;
                      if (due != null
                          && System.nanoTime() - taskDueNanos >= 0
                          && in.isConnected()
                          && out.isConnected()) {
                        task = null;
                        opened.complete(true);
                        due.run();
                      }
                    }
                  });
    }

    void schedule(Runnable next, long delayNanos) {
      taskDueNanos = System.nanoTime() + delayNanos;
      task = next;
    }

    void offer(DirectBuffer buffer, int offset, int length) {
      while (out.offer(buffer, offset, length) < 0 && !stopped) {
        invoke();
      }
    }

    void check(DirectBuffer buffer, int offset, int length) {
      if (checksum(buffer, offset + Integer.BYTES, length - Integer.BYTES)
          != buffer.getInt(offset)) {
        throw new IllegalStateException("A message fails its checksum");
      }
    }

    int checksum(DirectBuffer buffer, int offset, int length) {
      ByteBuffer bytes = buffer.byteBuffer();
      int at = buffer.wrapAdjustment() + offset;
      crc.reset();
      crc.update(bytes.limit(at + length).position(at));
      bytes.clear();
      return (int) crc.getValue();
    }

    @Override
    public void close() throws IOException {
      stopped = true;
      try {
        requireNonNull(thread).join();
      } catch (InterruptedException e) {
        throw new InterruptedIOException();
      }
      aeron.close();
      driver.close();
    }

    private void invoke() {
      driver.sharedAgentInvoker().invoke();
      aeron.conductorAgentInvoker().invoke();
    }
  }
}
