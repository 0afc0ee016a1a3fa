package org.cuttle.transport;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The ranges of off-heap memory that one {@link Link#write} is to send, in order, like a list of
 * {@code iovec}s. The messenger fills the list and owns the memory, and a link only {@linkplain
 * #consume consumes} it. Piece 0 is the first piece that is not yet consumed. A link may move the
 * positions and limits of the buffers, but several pieces may lie in the same buffer. Only one
 * worker may use the list.
 */
public final class Pieces {
  /** The most pieces that one write carries. */
  public static final int CAPACITY = 64;

  private static final class Piece {
    @Nullable ByteBuffer buffer;
    long base;
    int offset;
    int length;
    boolean joinsNext;
    boolean isData;
    boolean isBulk;
    @Nullable BulkRegion region;
    @Nullable Loan loan;
  }

  private final Piece[] pieces = Stream.generate(Piece::new).limit(CAPACITY).toArray(Piece[]::new);
  private int first;
  private int end;

  /** Makes an empty list. */
  public Pieces() {}

  /** Returns how many pieces remain. */
  public int count() {
    return end - first;
  }

  /** Returns how many more can be added. */
  public int room() {
    return CAPACITY - end;
  }

  /** Returns the buffer that holds a piece. */
  public ByteBuffer buffer(int piece) {
    return requireNonNull(at(piece).buffer);
  }

  /** Returns where a piece starts in its buffer. */
  public int offset(int piece) {
    return at(piece).offset;
  }

  /** Returns where a piece starts in memory. */
  public long address(int piece) {
    return at(piece).base + at(piece).offset;
  }

  /** Returns the length of a piece, which is never 0. */
  public int length(int piece) {
    return at(piece).length;
  }

  /** Returns whether the peer saves a copy if this piece and the next arrive together. */
  public boolean joinsNext(int piece) {
    return at(piece).joinsNext;
  }

  /** Returns whether a piece has messages' data in it, so that copying it should be counted. */
  public boolean isData(int piece) {
    return at(piece).isData;
  }

  /**
   * Returns whether a piece is <i>bulk</i>: large data that a device may move directly to the
   * peer's memory. The peer can {@linkplain LinkHandler#reserve reserve} one place for the whole of
   * such a piece.
   */
  public boolean isBulk(int piece) {
    return at(piece).isBulk;
  }

  /** Returns the region that a bulk piece lies in, or null if it lies in none. */
  public @Nullable BulkRegion region(int piece) {
    return at(piece).region;
  }

  /** Returns the means to keep a bulk piece's memory after consuming it. */
  public Loan loan(int piece) {
    return requireNonNull(at(piece).loan);
  }

  /** Turns a bulk piece into an ordinary piece. */
  public void makeOrdinary(int piece) {
    at(piece).isBulk = false;
  }

  /** Marks the last piece as data. */
  public void markData() {
    pieces[end - 1].isData = true;
  }

  /** Marks the last piece as bulk data that a link may keep. */
  public void markBulk(@Nullable BulkRegion region, Loan loan) {
    Piece last = pieces[end - 1];
    last.isBulk = true;
    last.region = region;
    last.loan = loan;
  }

  /** Returns a piece's buffer, with its position and limit set around the piece. */
  public ByteBuffer select(int piece) {
    return buffer(piece).limit(offset(piece) + length(piece)).position(offset(piece));
  }

  /**
   * Fills {@code vector} with the buffers of the first pieces, for a gathering write, and returns
   * how many it has stored. Each buffer's position and limit are set as by {@link #select(int)}. It
   * stops once the pieces add up to {@code bytes} or more. It also stops at a piece whose buffer is
   * in {@code vector} already, since a buffer has only one position.
   */
  @SuppressWarnings("ReferenceEquality")
  public int select(ByteBuffer[] vector, long bytes) {
    int selected = 0;
    for (long left = bytes; selected < count() && left > 0; selected++) {
      for (int earlier = 0; earlier < selected; earlier++) {
        if (vector[earlier] == buffer(selected)) {
          return selected;
        }
      }
      vector[selected] = select(selected);
      left -= length(selected);
    }
    return selected;
  }

  /** Removes the first {@code bytes} bytes from the list, which the link has taken. */
  public void consume(long bytes) {
    long left = bytes;
    while (first != end) {
      Piece head = pieces[first];
      if (left < head.length) {
        head.offset += (int) left;
        head.length -= (int) left;
        return;
      }
      left -= head.length;
      first++;
      if (head.isData || head.loan != null) {
        head.buffer = null; // The memory may be the application's, and must not stay reachable.
        head.region = null;
        head.loan = null;
      }
    }
    first = 0;
    end = 0;
  }

  /**
   * Appends a range, or extends the last piece if the range follows it directly.
   *
   * @param base the address of the buffer's first byte
   */
  @SuppressWarnings("ReferenceEquality")
  public void add(ByteBuffer buffer, long base, int offset, int length, boolean joinsNext) {
    if (!joinsNext && first != end) {
      Piece last = pieces[end - 1];
      if (last.base == base
          && last.offset + last.length == offset
          && offset + length <= requireNonNull(last.buffer).capacity()
          && !last.joinsNext) {
        last.length += length;
        return;
      }
    }
    Piece added = pieces[end];
    end++;
    if (added.buffer != buffer) {
      added.buffer = buffer; // It seldom changes, and storing it costs a GC barrier.
    }
    added.base = base;
    added.offset = offset;
    added.length = length;
    added.joinsNext = joinsNext;
    added.isData = false;
    added.isBulk = false;
  }

  private Piece at(int piece) {
    return pieces[first + piece];
  }
}
