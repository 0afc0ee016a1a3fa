package org.cuttle.tcp;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import org.jspecify.annotations.Nullable;

/** Takes datagrams from one non-blocking socket. Owned by its worker. */
interface Receiver {
  int NOTHING = -1;

  /**
   * Puts the next datagram at the start of the worker's read buffer, and returns its length or
   * NOTHING.
   */
  int receive() throws IOException;

  /** Returns who sent the last one. */
  SocketAddress sender();

  /** Returns the kind that makes no garbage where that can be had, and otherwise the JDK's own. */
  static Receiver of(DatagramChannel socket, ByteBuffer in) throws IOException {
    Receiver direct =
        "Linux".equals(System.getProperty("os.name"))
                && Receiver.class.getModule().isNativeAccessEnabled()
            ? LinuxReceiver.find(socket, in)
            : null;
    return direct != null ? direct : new Portable(socket, in);
  }

  /**
   * The JDK makes a new address object whenever a datagram's sender is not that of the one before.
   */
  final class Portable implements Receiver {
    private final DatagramChannel socket;
    private final ByteBuffer in;
    private @Nullable SocketAddress sender;

    Portable(DatagramChannel socket, ByteBuffer in) {
      this.socket = socket;
      this.in = in;
    }

    @Override
    public int receive() throws IOException {
      sender = socket.receive(in.clear());
      return sender == null ? NOTHING : in.position();
    }

    @Override
    public SocketAddress sender() {
      return requireNonNull(sender);
    }
  }
}
