package org.cuttle.bench;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.cuttle.Address;

/**
 * The other host's half of an echo. For each connection to it, it runs one server until that is
 * closed.
 */
final class Remote {
  private static final int PATIENCE_MILLIS = 600_000;

  private Remote() {}

  static void serve(Address bind) throws IOException {
    try (ServerSocket listener =
        new ServerSocket(bind.port(), 1, InetAddress.getByName(bind.host()))) {
      System.out.println("listening on " + new Address("", bind.host(), listener.getLocalPort()));
      while (true) {
        try (Socket asker = listener.accept()) {
          asker.setSoTimeout(PATIENCE_MILLIS);
          DataInputStream in = new DataInputStream(asker.getInputStream());
          Contender contender = Contender.valueOf(in.readUTF());
          Work work = Work.parse(in.readUTF());
          try (Echo.Server server = contender.echo(work).serve(contender, work, bind.host())) {
            new DataOutputStream(asker.getOutputStream()).writeInt(server.port());
            var _ = in.read();
          }
        } catch (Exception e) {
          System.err.println("A round failed: " + e.getClass().getName());
        }
      }
    }
  }

  static Echo.Server ask(Address remote, Contender contender, Work work) throws IOException {
    Socket socket = new Socket(remote.host(), remote.port());
    socket.setSoTimeout(PATIENCE_MILLIS);
    DataOutputStream out = new DataOutputStream(socket.getOutputStream());
    out.writeUTF(contender.name());
    out.writeUTF(work.toString());
    return Echo.server(new DataInputStream(socket.getInputStream()).readInt(), socket);
  }
}
