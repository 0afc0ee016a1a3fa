package org.cuttle.internal.message;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockList;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.runtime.MemoryRegistry;

/**
 * The data of an envelope that has several ranges. Like the envelope, it only points at the bytes.
 * One thread at a time may use it.
 */
final class DataRanges implements Span.Source {
  /** Some bytes, the object that they came from, and for a message the serial number it had. */
  private record Range(Span bytes, Object owner, long serial) {}

  private final List<Range> ranges = new ArrayList<>();
  private int length;
  private int sharedBytes;
  private int fileBytes;

  /** Adds a range, unless it is empty. The list keeps {@code bytes}. */
  void add(Span bytes, Object owner, long serial) {
    if (bytes.length() > 0) {
      BlockList.checkSize(ranges.size() + 1, (long) length + bytes.length());
      ranges.add(new Range(bytes, owner, serial));
      length += bytes.length();
      sharedBytes += bytes.block() == null ? 0 : bytes.length();
      fileBytes += bytes.isFile() ? bytes.length() : 0;
    }
  }

  int length() {
    return length;
  }

  /** Throws if any range lies in a message that has gone, or a buffer that has been closed. */
  void checkOwners() {
    for (int i = 0; i < ranges.size(); i++) {
      OutgoingMessage.check(ranges.get(i).owner(), ranges.get(i).serial());
    }
  }

  /**
   * Returns a list of the same bytes, in which each range that the application can lend is read in
   * place and not copied.
   */
  DataRanges lend(MemoryRegistry registry) {
    DataRanges lent = new DataRanges();
    for (Range range : ranges) {
      Span bytes = range.bytes();
      ByteBuffer whole = OutgoingMessage.lendable(range.owner(), bytes);
      if (whole != null) {
        Block borrowed = Block.borrow(whole, null);
        var region = registry.find(borrowed.address() + bytes.offset(), bytes.length());
        bytes = new Span();
        bytes.set(Block.borrow(whole, region), range.bytes().offset(), range.bytes().length());
      }
      lent.add(bytes, range.owner(), range.serial());
    }
    return lent;
  }

  @Override
  public void copyTo(ByteBuffer target, int at, int bytes) {
    for (int i = 0, next = at; i < ranges.size(); next += ranges.get(i++).bytes().length()) {
      ranges.get(i).bytes().copyTo(target, next);
    }
  }

  @Override
  public int fileBytes(int bytes) {
    return fileBytes;
  }

  @Override
  public int sharedBytes() {
    return sharedBytes;
  }

  /** The ranges that cannot be shared are copied side by side into one block. */
  @Override
  public Block share(Allocator pool) {
    Block copies = pool.takeForData(Math.max(1, length - sharedBytes));
    BlockList list = new BlockList();
    Block whole = null;
    try {
      int copied = 0;
      for (Range range : ranges) {
        Span bytes = range.bytes();
        Block shared = bytes.block();
        if (shared != null) {
          list.add(shared, bytes.offset(), bytes.length());
        } else {
          bytes.copyTo(copies.bytes(), copied);
          list.add(copies, copied, bytes.length());
          copied += bytes.length();
        }
      }
      whole = list.toBlock();
      return whole;
    } finally {
      copies.release();
      if (whole == null) {
        list.release();
      }
    }
  }
}
