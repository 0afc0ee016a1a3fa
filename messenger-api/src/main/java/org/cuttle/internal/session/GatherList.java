package org.cuttle.internal.session;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Header;
import org.cuttle.transport.Loan;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of a link's next gathering write: the frames that a session has committed to the link,
 * and that the link has not taken yet. Control frames and the headers of fragments are built in
 * this list's own scratch memory, so they never have to wait for a free send chunk. Only the worker
 * that owns the list may use it.
 */
public final class GatherList {
  private static final int SCRATCH_BYTES = 8 * 1024;

  /**
   * Scratch memory that data may not use, so that acknowledgements and a GOODBYE always fit behind
   * the data.
   */
  private static final int SCRATCH_KEPT_FOR_CONTROL =
      (Circuits.COUNT + 1) * (2 * Header.BYTES + Session.POSITION_BYTES);

  private static final int PIECES_KEPT_FOR_CONTROL = 1;

  /**
   * Frames of up to this size are copied into the scratch memory, which costs less than another
   * piece in the write.
   */
  private static final int MAX_COPIED_BYTES = 256;

  private final Workspace workspace;
  private final Pieces pieces = new Pieces();
  final Block scratch;
  private final ByteBuffer writer;

  /**
   * Views of the scratch memory, because a gathering write needs a separate buffer for each piece.
   * Each view is made when it is first needed.
   */
  private final @Nullable ByteBuffer[] scratchViews = new ByteBuffer[Pieces.CAPACITY];

  private int used;

  GatherList(Workspace workspace) {
    this.workspace = workspace;
    this.scratch = workspace.pool.take(SCRATCH_BYTES);
    this.writer = scratch.bytes().duplicate().order(LITTLE_ENDIAN);
  }

  public Pieces pieces() {
    return pieces;
  }

  public boolean isEmpty() {
    return pieces.count() == 0;
  }

  /** Adds a control frame with the remaining bytes of {@code body}. */
  public void addControl(int kind, int type, ByteBuffer body) {
    writer.put(used + Header.BYTES, body, body.position(), body.remaining());
    sealControl(kind, 0, type, body.remaining());
  }

  /** Adds a control frame with no body. */
  public void addControl(int kind, int type) {
    sealControl(kind, 0, type, 0);
  }

  void addOffer(int circuit, long key, int bytes) {
    writer.putLong(used + Header.BYTES, key);
    sealControl(Header.OFFER, circuit, bytes, Long.BYTES);
  }

  void addPull(int circuit, long key, int bytes, long limit) {
    writer.putLong(used + Header.BYTES, key).putLong(used + Header.BYTES + 8, limit);
    sealControl(Header.PULL, circuit, bytes, Session.POSITION_BYTES);
  }

  void addAck(int circuit, long received, int partial, long limit) {
    writer.putLong(used + Header.BYTES, received).putLong(used + Header.BYTES + 8, limit);
    sealControl(Header.ACK, circuit, partial, Session.POSITION_BYTES);
  }

  void addRecall(int circuit) {
    sealControl(Header.RECALL, circuit, 0, 0);
  }

  void addDemand(int circuit, long wantedLimit, long returnedBytes) {
    writer
        .putLong(used + Header.BYTES, wantedLimit)
        .putLong(used + Header.BYTES + 8, returnedBytes);
    sealControl(Header.DEMAND, circuit, 0, Session.POSITION_BYTES);
  }

  /** Returns whether there is room for one more header and its data. */
  boolean hasRoom() {
    return pieces.room() >= 2 + PIECES_KEPT_FOR_CONTROL
        && used + MAX_COPIED_BYTES <= SCRATCH_BYTES - SCRATCH_KEPT_FOR_CONTROL;
  }

  /** Returns how many pieces of data fit behind one more header, in a list of {@code most}. */
  int piecesLeft(int most) {
    return Math.min(most - pieces.count(), pieces.room() - PIECES_KEPT_FOR_CONTROL) - 1;
  }

  void addFrames(Block block, int offset, int length, boolean joinsNext, boolean hasData) {
    if (copies(0, length)) {
      writer.put(used, block.bytes(), offset, length);
      addScratch(length, joinsNext);
    } else {
      pieces.add(workspace.view(block), block.address(), offset, length, joinsNext);
      if (hasData) {
        pieces.markData();
      }
    }
  }

  /**
   * Adds a message's data, as one piece for each part. With a {@code loan} it is marked as bulk
   * data, which the link may go on reading after the write.
   */
  void addData(Block block, int offset, int length, @Nullable Loan loan) {
    for (int at = offset, step; at < offset + length; at += step) {
      Block part = block.partAt(at);
      step = Math.min(offset + length - at, block.contiguousBytes(at));
      pieces.add(workspace.view(part), part.address(), block.offsetInPart(at), step, false);
      pieces.markData();
      if (loan != null) {
        pieces.markBulk(part.region(), loan);
      }
    }
  }

  /** Adds a bundle of the encoded messages in a range of a block. */
  void addBundle(int circuit, Block block, int offset, int length, boolean hasData) {
    int checksum = workspace.checksum.of(workspace.view(block), offset, length);
    Bundle.writeHeader(writer, used, circuit, length, checksum);
    if (copies(Bundle.HEADER_BYTES, length)) {
      writer.put(used + Bundle.HEADER_BYTES, block.bytes(), offset, length);
      addScratch(Bundle.HEADER_BYTES + length, false);
    } else {
      addScratch(Bundle.HEADER_BYTES, true);
      addFrames(block, offset, length, false, hasData);
    }
  }

  void addFragmentHeader(int flags, int length, int checksum) {
    Header header = workspace.header.reset(Header.FRAGMENT, flags, 0);
    header.dataLength = length;
    header.dataChecksum = checksum;
    header.write(writer, used, workspace.checksum);
    addScratch(Header.BYTES, false);
  }

  void clear() {
    pieces.consume(Long.MAX_VALUE);
    used = 0;
  }

  private boolean copies(int after, int length) {
    return length <= MAX_COPIED_BYTES && used + after < SCRATCH_BYTES / 4;
  }

  private void sealControl(int kind, int circuit, int type, int bodyBytes) {
    Header header = workspace.header.reset(kind, circuit, type);
    header.frontLength = bodyBytes;
    header.frontChecksum = workspace.checksum.of(writer, used + Header.BYTES, bodyBytes);
    header.write(writer, used, workspace.checksum);
    addScratch(Header.BYTES + bodyBytes, false);
  }

  private void addScratch(int length, boolean joinsNext) {
    int slot = Math.max(0, pieces.room() - 1);
    ByteBuffer view = scratchViews[slot];
    if (view == null) {
      view = scratch.bytes().duplicate();
      scratchViews[slot] = view;
    }
    pieces.add(view, scratch.address(), used, length, joinsNext);
    used += length;
  }
}
