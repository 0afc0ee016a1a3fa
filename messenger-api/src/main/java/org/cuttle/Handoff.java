package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.buffer.Block;
import org.cuttle.buffer.Span;
import org.cuttle.session.Parcel;
import org.cuttle.worker.Ring;
import org.jspecify.annotations.Nullable;

/** A slot of a worker's ring: a message or a task from another thread. */
final class Handoff implements Runnable {
  /** Where a message goes once it has reached the worker. */
  interface Taker {
    void takeOver(Parcel message, int epoch, int copiedBytes);
  }

  /** A message of up to this size travels in the slot itself, and a larger one in blocks. */
  private static final int INLINE_BYTES = 256;

  private final ByteBuffer inline = ByteBuffer.allocate(INLINE_BYTES).order(LITTLE_ENDIAN);
  private final Parcel parcel = new Parcel();
  private @Nullable Taker taker;
  private @Nullable Block front;
  private @Nullable Block data;
  private int epoch;
  private int copiedBytes;
  private @Nullable Runnable task;

  /** Copies or shares a message into the ring. Returns false if that is full. */
  static boolean offer(Station station, Taker taker, Parcel message, int epoch) {
    Block front = null;
    Block data = null;
    try {
      // Long copies come before the claim: the worker cannot pass a slot that is being filled.
      int room = INLINE_BYTES - message.front.length();
      if (room < 0) {
        front = message.front.shareOrCopy(station.engine.pool);
      }
      if (message.data.length() > Math.max(0, room)
          || message.data.block() != null
          || message.data.isFile()) {
        data = message.data.shareOrCopy(station.engine.pool);
      }
      long position = station.ring.claim();
      if (position == Ring.FULL) {
        return false;
      }
      try {
        station.ring.slot(position).fill(taker, message, epoch, front, data);
        front = null;
        data = null;
      } finally {
        station.ring.publish(position);
        station.worker.wake();
      }
      return true;
    } finally {
      release(front, data);
    }
  }

  void setTask(Runnable task) {
    this.task = task;
  }

  @Override
  public void run() {
    try {
      if (taker != null) {
        taker.takeOver(parcel, epoch, copiedBytes);
      } else if (task != null) {
        task.run();
      }
    } finally {
      release(front, data);
      parcel.clear();
      front = null;
      data = null;
      taker = null;
      task = null;
    }
  }

  private void fill(
      Taker taker, Parcel message, int epoch, @Nullable Block front, @Nullable Block data) {
    place(message.front, front, parcel.front, 0);
    place(message.data, data, parcel.data, front == null ? message.front.length() : 0);
    parcel.describeAs(message);
    this.front = front;
    this.data = data;
    this.epoch = epoch;
    this.copiedBytes = message.data.block() == null ? message.data.length() : 0;
    this.taker = taker;
  }

  private void place(Span from, @Nullable Block block, Span to, int inlineAt) {
    if (block == null) {
      from.copyTo(inline, inlineAt);
      to.set(inline, inlineAt, from.length());
    } else {
      to.set(block, from.sharedOffset(), from.length());
    }
    to.takeChecksumOf(from);
  }

  private static void release(@Nullable Block front, @Nullable Block data) {
    if (front != null) {
      front.release();
    }
    if (data != null) {
      data.release();
    }
  }
}
