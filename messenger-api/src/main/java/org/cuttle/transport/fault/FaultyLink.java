package org.cuttle.transport.fault;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.IntConsumer;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.Reservation;
import org.jspecify.annotations.Nullable;

/**
 * Stands between a link and its handler, and drops, delays or cuts off the bytes that arrive, as
 * the {@link Faults} say. The queue of delayed bytes needs no limit of its own, because the peer
 * cannot send more than its flow-control windows allow. Only the link's worker may use it, except
 * for {@link #doom}.
 */
final class FaultyLink implements Link, LinkHandler {
  private record Held(long dueNanos, ByteBuffer bytes, @Nullable IOException failure) {}

  private final FaultyDriver driver;
  private final Faults faults;
  private final LinkHandler handler;
  private final ArrayDeque<Held> held = new ArrayDeque<>();
  private @Nullable Link link;
  private volatile boolean doomed;
  private boolean silenced;
  private boolean closed;

  FaultyLink(FaultyDriver driver, LinkHandler handler) {
    this.driver = driver;
    this.faults = driver.faults;
    this.handler = handler;
  }

  void bind(Link link) {
    this.link = link;
    faults.add(this);
  }

  /** Makes the link break at its next poll. Any thread may call it. */
  void doom() {
    doomed = true;
    driver.host.wake();
  }

  boolean isClosed() {
    return closed;
  }

  long nextDueNanos() {
    return held.isEmpty() ? Long.MAX_VALUE : held.element().dueNanos();
  }

  int poll(long nowNanos) {
    if (doomed && !closed) {
      snap();
      return 1;
    }
    return passHeld(nowNanos);
  }

  private int passHeld(long nowNanos) {
    int count = 0;
    for (; nextDueNanos() <= nowNanos; count++) {
      Held next = held.remove();
      if (next.failure() == null) {
        pass(next.bytes(), 0, next.bytes().capacity());
      } else {
        handler.onFailure(next.failure());
      }
    }
    return count;
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    requireNonNull(link).write(pieces);
  }

  @Override
  public @Nullable DirectAccess directAccess() {
    return requireNonNull(link).directAccess();
  }

  @Override
  public InetSocketAddress localAddress() {
    return requireNonNull(link).localAddress();
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return requireNonNull(link).remoteAddress();
  }

  @Override
  public void close() {
    closed = true;
    held.clear();
    faults.remove(this, false);
    requireNonNull(link).close();
  }

  @Override
  public void onOpen() {
    handler.onOpen();
  }

  @Override
  public void onBytes(ByteBuffer buffer, int offset, int length) {
    silenced |= faults.isSilent();
    if (silenced) {
      return;
    }
    long delayNanos = faults.nextDelayNanos();
    if (delayNanos == 0 && held.isEmpty()) {
      pass(buffer, offset, length);
    } else {
      ByteBuffer copy = ByteBuffer.allocate(length).order(LITTLE_ENDIAN);
      copy.put(0, buffer.clear(), offset, length);
      held.add(new Held(driver.host.nowNanos() + delayNanos, copy, null));
    }
  }

  @Override
  public @Nullable ByteBuffer landing(int leastBytes) {
    return null;
  }

  /** The handler must have seen all the bytes before these, so their delay is cut short. */
  @Override
  public @Nullable Reservation reserve(int length) {
    silenced |= faults.isSilent();
    if (!silenced) {
      passHeld(Long.MAX_VALUE - 1);
    }
    Reservation reserved = silenced || closed ? null : handler.reserve(length);
    return reserved == null ? null : new FaultyReservation(reserved);
  }

  @Override
  public void onLanded(int length) {
    silenced |= faults.isSilent();
    if (!silenced) {
      pass(length, handler::onLanded);
    }
  }

  @Override
  public void count(Counter counter, long amount) {
    handler.count(counter, amount);
  }

  @Override
  public void onWritable() {
    handler.onWritable();
  }

  @Override
  public void onFailure(IOException cause) {
    if (silenced || faults.isSilent()) {
      silenced = true;
    } else {
      held.add(new Held(0, ByteBuffer.allocate(0), cause));
    }
  }

  private void pass(ByteBuffer buffer, int offset, int length) {
    pass(length, arrived -> handler.onBytes(buffer, offset, arrived));
  }

  private void pass(int length, IntConsumer onArrived) {
    int breakPoint = faults.breakPoint(length);
    if (breakPoint != 0) {
      onArrived.accept(breakPoint < 0 ? length : breakPoint);
    }
    if (breakPoint >= 0 && !closed) {
      snap();
    }
  }

  private void snap() {
    faults.remove(this, true);
    handler.onFailure(new IOException("broken by an injected fault"));
  }

  private final class FaultyReservation implements Reservation {
    private final Reservation reserved;

    FaultyReservation(Reservation reserved) {
      this.reserved = reserved;
    }

    @Override
    public void onLanded(int length) {
      silenced |= faults.isSilent();
      if (!silenced && !closed) {
        pass(length, reserved::onLanded);
      }
    }

    @Override
    public BulkRegion region() {
      return reserved.region();
    }

    @Override
    public long address() {
      return reserved.address();
    }

    @Override
    public void release() {
      reserved.release();
    }
  }
}
