package org.cuttle.tcp;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;

/** The process that {@link TcpHostTest} starts. It prints a line for each step. */
final class TcpPeer {
  private static final Duration PATIENCE = Duration.ofSeconds(20);

  private TcpPeer() {}

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "load-library" -> loadLibrary();
      case "dial-own-port" -> {
        dialOwnPort(new TcpProvider(), args[1], 24_010);
        dialOwnPort(TcpProvider.portable(), args[1], 24_020);
      }
      default -> {
        meet(new TcpProvider(), args[1]);
        meet(TcpProvider.portable(), args[1]);
      }
    }
  }

  /** By the time that the library is loaded, only the worker that listens has made its poller. */
  @SuppressWarnings("restricted")
  private static void loadLibrary() throws Exception {
    try (Messenger server = server(new TcpProvider(), "tcp://127.0.0.1:0").workers(2).start()) {
      System.out.println(TcpPeer.class.getModule().isNativeAccessEnabled());
      System.loadLibrary("prefs");
      System.out.println(TcpPeer.class.getModule().isNativeAccessEnabled());
      try (Messenger client = Messenger.builder("client").start()) {
        for (Connection lane :
            client.connect(server.address(), client.policy().withLanes(2)).lanes()) {
          ask(lane);
        }
      }
    }
  }

  /** The kernel is left with one port to give the dial, which is the port that is dialled. */
  private static void dialOwnPort(TcpProvider provider, String host, int port) throws Exception {
    Path range = Path.of("/proc/sys/net/ipv4/ip_local_port_range");
    String address = "tcp://" + host + ":" + port;
    Files.writeString(range, port + " " + port);
    try (Messenger client = Messenger.builder("client").transport(provider).start()) {
      client.connect(address, Policy.lossyClient()).awaitConnected(PATIENCE);
    } catch (IOException e) {
      System.out.println(e.getMessage().replace(address, "it"));
    }
    Files.writeString(range, "30000 40000");
    meet(provider, address);
  }

  private static void meet(TcpProvider provider, String address) throws Exception {
    try (Messenger server = server(provider, address).start();
        Messenger client = Messenger.builder("client").transport(provider).start()) {
      ask(client.connect(server.address()));
    }
  }

  private static MessengerBuilder server(TcpProvider provider, String address) {
    return Messenger.builder("server")
        .transport(provider)
        .bind(address)
        .dispatcher((_, request) -> request.reply(new Envelope(0)));
  }

  private static void ask(Connection connection) throws Exception {
    connection.requestBlocking(new Envelope(1), PATIENCE).close();
    System.out.println("answered");
  }
}
