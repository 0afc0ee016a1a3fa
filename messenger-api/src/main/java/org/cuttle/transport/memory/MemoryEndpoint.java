package org.cuttle.transport.memory;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Endpoint;
import org.jspecify.annotations.Nullable;

/** A member of an in-memory group. Any worker may put a datagram in its inbox. */
final class MemoryEndpoint implements Endpoint, Endpoint.Route {
  private static final int MAX_DATAGRAM_BYTES = 1472;
  private static final int INBOX_DATAGRAMS = 1024;

  private record Packet(MemoryEndpoint from, ByteBuffer bytes) {}

  private final List<MemoryEndpoint> group;
  private final DriverHost host;
  private final Handler handler;
  private final Queue<Packet> inbox = new ArrayBlockingQueue<>(INBOX_DATAGRAMS);
  private final ByteBuffer out = ByteBuffer.allocate(MAX_DATAGRAM_BYTES).order(LITTLE_ENDIAN);
  private @Nullable MemoryEndpoint sender;
  private boolean joined;
  private boolean left;

  MemoryEndpoint(List<MemoryEndpoint> group, DriverHost host, Handler handler) {
    this.group = group;
    this.host = host;
    this.handler = handler;
  }

  int poll() {
    if (!joined && !left) {
      joined = true;
      group.add(this);
      handler.onJoined(MAX_DATAGRAM_BYTES);
    }
    int count = 0;
    for (Packet packet;
        count < INBOX_DATAGRAMS && !left && (packet = inbox.poll()) != null;
        count++) {
      sender = packet.from();
      handler.onDatagram(packet.bytes(), 0, packet.bytes().capacity());
    }
    return count;
  }

  boolean hasLeft() {
    return left;
  }

  @Override
  public ByteBuffer claim() {
    return out.clear();
  }

  @Override
  public boolean send(@Nullable Route to, int length) {
    for (MemoryEndpoint member : to == null ? group : List.of((MemoryEndpoint) to)) {
      member.inbox.offer(
          new Packet(
              this, ByteBuffer.wrap(Arrays.copyOf(out.array(), length)).order(LITTLE_ENDIAN)));
      member.host.wake();
    }
    return true;
  }

  @Override
  public Route routeToSender() {
    return requireNonNull(sender);
  }

  @Override
  public void leave() {
    left = true;
    group.remove(this);
  }
}
