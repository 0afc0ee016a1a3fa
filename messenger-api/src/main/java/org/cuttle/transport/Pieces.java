package org.cuttle.transport;

import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Ranges of off-heap memory to be written in order. Piece 0 is the first that is not yet consumed.
 * Only one worker may use it. A link may move the buffers' positions and limits; one buffer may
 * stand behind several pieces. The messenger fills it and owns the memory; a link only consumes it.
 */
public final class Pieces {
  /** The most pieces that one write carries. */
  public static final int CAPACITY = 64;

  private final @Nullable ByteBuffer[] buffers = new ByteBuffer[CAPACITY];
  private final long[] bases = new long[CAPACITY];
  private final int[] offsets = new int[CAPACITY];
  private final int[] lengths = new int[CAPACITY];
  private final @Nullable BulkRegion[] regions = new BulkRegion[CAPACITY];
  private final @Nullable Loan[] loans = new Loan[CAPACITY];

  // Sets of pieces, a bit for each.
  private long joined;
  private long data;
  private long bulk;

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
    return requireNonNull(buffers[first + piece]);
  }

  /** Returns where a piece starts in its buffer. */
  public int offset(int piece) {
    return offsets[first + piece];
  }

  /** Returns where a piece starts in memory. */
  public long address(int piece) {
    return bases[first + piece] + offsets[first + piece];
  }

  /** Returns the length of a piece, which is never 0. */
  public int length(int piece) {
    return lengths[first + piece];
  }

  /** Returns whether the peer saves a copy if this piece and the next arrive together. */
  public boolean joinsNext(int piece) {
    return (joined >>> (first + piece) & 1) != 0;
  }

  /** Returns whether a piece has messages' data in it, so that copying it should be counted. */
  public boolean isData(int piece) {
    return (data >>> (first + piece) & 1) != 0;
  }

  /**
   * Returns whether a piece is large data, for all of which the peer can {@linkplain
   * LinkHandler#reserve reserve} a place.
   */
  public boolean isBulk(int piece) {
    return (bulk >>> (first + piece) & 1) != 0;
  }

  /** Returns the region that a bulk piece lies in, if it does. */
  public @Nullable BulkRegion region(int piece) {
    return regions[first + piece];
  }

  /** Returns the means to keep a bulk piece's memory after consuming it. */
  public Loan loan(int piece) {
    return requireNonNull(loans[first + piece]);
  }

  /** Makes a bulk piece one like any other. */
  public void makeOrdinary(int piece) {
    bulk &= ~(1L << (first + piece));
  }

  /** Marks the last piece as data. */
  public void markData() {
    data |= 1L << (end - 1);
  }

  /** Marks the last piece as bulk data that a link may keep. */
  public void markBulk(@Nullable BulkRegion region, Loan loan) {
    bulk |= 1L << (end - 1);
    regions[end - 1] = region;
    loans[end - 1] = loan;
  }

  /** Returns a piece's buffer, with its position and limit set around the piece. */
  public ByteBuffer select(int piece) {
    return buffer(piece).limit(offset(piece) + length(piece)).position(offset(piece));
  }

  /**
   * Selects the first pieces into {@code vector}, until they reach {@code bytes}, and returns how
   * many. It stops at a buffer that is in it already, since each has only one position.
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

  /** Drops {@code bytes} from the front. */
  public void consume(long bytes) {
    long left = bytes;
    while (first < end && left >= lengths[first]) {
      left -= lengths[first];
      regions[first] = null;
      loans[first] = null;
      buffers[first++] = null;
    }
    if (first == end) {
      first = 0;
      end = 0;
      joined = 0;
      data = 0;
      bulk = 0;
    } else {
      offsets[first] += (int) left;
      lengths[first] -= (int) left;
    }
  }

  /**
   * Appends a range, or extends the last piece if the range follows it directly.
   *
   * @param base the address of the buffer's first byte
   */
  public void add(ByteBuffer buffer, long base, int offset, int length, boolean joinsNext) {
    int last = end - 1;
    if (!joinsNext
        && last >= first
        && bases[last] == base
        && offsets[last] + lengths[last] == offset
        && offset + length <= buffer(last - first).capacity()
        && !joinsNext(last - first)) {
      lengths[last] += length;
      return;
    }
    buffers[end] = buffer;
    bases[end] = base;
    offsets[end] = offset;
    lengths[end] = length;
    joined |= (joinsNext ? 1L : 0L) << end;
    end++;
  }
}
