package org.cuttle.examples;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;

/** Relays one TCP connection at a time. Each of the first so many is cut, or has a bit flipped. */
final class HostileProxy implements AutoCloseable {
  final AtomicInteger cuts = new AtomicInteger();
  final AtomicInteger flips = new AtomicInteger();

  private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final SplittableRandom random = new SplittableRandom(1);

  HostileProxy(int targetPort, int cutsWanted, int meanBytes) throws IOException {
    this(targetPort, cutsWanted, meanBytes, SplittableRandom::nextBoolean);
  }

  HostileProxy(
      int targetPort, int cutsWanted, int meanBytes, Predicate<SplittableRandom> hitsDiallersBytes)
      throws IOException {
    Thread.ofPlatform()
        .daemon()
        .start(
            () -> {
              try {
                while (true) {
                  Socket near = listener.accept();
                  Socket far = new Socket(InetAddress.getLoopbackAddress(), targetPort);
                  // One fault in ten is early enough to hit the handshake.
                  long at = random.nextInt(random.nextInt(10) == 0 ? 300 : 2 * meanBytes);
                  long faultAt = cuts.get() < cutsWanted ? at : Long.MAX_VALUE;
                  int flip = random.nextInt(4) == 0 ? 1 << random.nextInt(8) : 0;
                  boolean outbound = hitsDiallersBytes.test(random);
                  relay(near, far, outbound ? faultAt : Long.MAX_VALUE, flip);
                  relay(far, near, outbound ? Long.MAX_VALUE : faultAt, flip);
                }
              } catch (IOException closed) {
                // The test is over.
              }
            });
  }

  int port() {
    return listener.getLocalPort();
  }

  @Override
  public void close() throws IOException {
    listener.close();
  }

  private void relay(Socket from, Socket to, long faultAt, int flip) {
    Thread.startVirtualThread(
        () -> {
          try (from;
              to) {
            to.setTcpNoDelay(true);
            byte[] bytes = new byte[64 * 1024];
            long left = faultAt;
            boolean flipped = false;
            for (int length; (length = from.getInputStream().read(bytes)) > 0; left -= length) {
              if (left < length) {
                // A flip can be harmless, in the worker hint, so a link that survives one is cut
                // after all.
                if (flip == 0 || flipped) {
                  to.getOutputStream().write(bytes, 0, (int) left);
                  cuts.incrementAndGet();
                  return;
                }
                bytes[(int) left] = (byte) (bytes[(int) left] ^ flip);
                flips.incrementAndGet();
                flipped = true;
                left = length + 50_000L;
              }
              to.getOutputStream().write(bytes, 0, length);
            }
          } catch (IOException otherDirectionEnded) {
            // Both sockets are closed now, which is all that is needed.
          }
        });
  }
}
