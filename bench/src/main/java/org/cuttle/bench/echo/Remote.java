package org.cuttle.bench.echo;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.cuttle.Address;
import org.cuttle.bench.harness.Dialogue;
import org.jspecify.annotations.Nullable;

/**
 * Runs the servers of an echo comparison on a second host. For each connection that it accepts, it
 * starts the process of one server. It then relays the benchmark's questions to that process, and
 * the answers back, until the connection closes. The first question names the contender and the
 * work.
 */
public final class Remote implements Dialogue.Answerer {
  private static final int PATIENCE_MILLIS = 600_000;

  /** A comparison needs one for each contender. */
  private static final int MAX_PROCESSES = 2 * Contender.values().length;

  private @Nullable Dialogue process;

  private Remote() {}

  public static void serve(Address bind) throws IOException, InterruptedException {
    Semaphore places = new Semaphore(MAX_PROCESSES);
    try (ServerSocket listener =
        new ServerSocket(bind.port(), MAX_PROCESSES, InetAddress.getByName(bind.host()))) {
      System.out.println("listening on " + new Address("", bind.host(), listener.getLocalPort()));
      while (true) {
        places.acquire();
        Socket asker = listener.accept();
        Thread.startVirtualThread(
            () -> {
              new Remote().relay(asker);
              places.release();
            });
      }
    }
  }

  static Dialogue start(Address remote, Contender contender, Work work) throws IOException {
    Socket socket = new Socket(remote.host(), remote.port());
    socket.setSoTimeout(PATIENCE_MILLIS);
    socket.setTcpNoDelay(true);
    Dialogue server =
        new Dialogue(
            "The server at " + remote, socket.getInputStream(), socket.getOutputStream(), () -> {});
    server.ask(contender.name(), work);
    return server;
  }

  @Override
  public Object answer(List<String> words) throws IOException {
    if (process != null) {
      return process.ask(words.toArray());
    }
    process = EchoPair.start(Contender.valueOf(words.get(0)), Work.parse(words.get(1)));
    return "";
  }

  private void relay(Socket asker) {
    try (asker) {
      asker.setSoTimeout(PATIENCE_MILLIS);
      asker.setTcpNoDelay(true);
      Dialogue.answerAll(asker.getInputStream(), asker.getOutputStream(), this);
    } catch (Exception e) {
      System.err.println("A server failed: " + e.getClass().getName());
    } finally {
      if (process != null) {
        process.close();
      }
    }
  }
}
