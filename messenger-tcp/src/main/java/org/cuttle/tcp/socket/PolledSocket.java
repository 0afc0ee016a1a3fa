package org.cuttle.tcp.socket;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.function.IntConsumer;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * A non-blocking socket: a TCP listener, a TCP connection or a datagram socket. Only the worker
 * whose {@link Poller} it is in may use it. All buffers must be direct.
 */
public abstract class PolledSocket {
  /** It has bytes, a datagram or a new connection, or has failed. */
  public static final int READ = 1;

  /** It has room for bytes, or has finished connecting. */
  public static final int WRITE = 2;

  public static final int NOTHING = -1;

  /** The receive buffer that is asked for on a datagram socket. */
  protected static final int DATAGRAM_BUFFER_BYTES = 1 << 20;

  int readyOperations;
  private @Nullable IntConsumer handler;

  /**
   * Has a poller call {@code handler} with those of the operations that are ready. The socket must
   * be in no other poller.
   */
  public final void watch(Poller poller, int operations, IntConsumer handler) throws IOException {
    this.handler = handler;
    register(poller, operations);
  }

  public abstract void setInterest(int operations);

  /** Leaves its poller, so that any worker's may take it. */
  public abstract void unwatch();

  public abstract InetSocketAddress localAddress() throws IOException;

  /** Returns a TCP connection's peer, or the sender of the last datagram. */
  public abstract InetSocketAddress remoteAddress();

  public abstract boolean isOpen();

  /** Any thread may call it, if the socket is in no poller. */
  public abstract void close();

  /** Returns the next incoming TCP connection, or null. */
  public abstract @Nullable PolledSocket accept(int trafficClass) throws IOException;

  /** Returns whether a TCP socket is connected, and throws if it never will be. */
  public abstract boolean finishConnect() throws IOException;

  /**
   * Fills {@code first}, if there is one, and then {@code rest}. Only the latter's position is sure
   * to move. Returns how many bytes came, or -1 after the last.
   */
  public abstract long read(@Nullable ByteBuffer first, long firstAddress, ByteBuffer rest)
      throws IOException;

  /** Makes one system call, and consumes what that took. Returns false if the socket is full. */
  public abstract boolean write(Pieces pieces) throws IOException;

  /** Puts the next datagram at the start of a buffer. Returns its length, or {@link #NOTHING}. */
  public abstract int receive(ByteBuffer buffer) throws IOException;

  /**
   * Sends a buffer's remaining bytes, which start at {@code address}, as a datagram. Returns false
   * if there was no room.
   */
  public abstract boolean send(ByteBuffer datagram, long address, InetSocketAddress to)
      throws IOException;

  protected abstract void register(Poller poller, int operations) throws IOException;

  final void serve() {
    int operations = readyOperations;
    readyOperations = 0;
    if (isOpen()) {
      requireNonNull(handler).accept(operations);
    }
  }
}
