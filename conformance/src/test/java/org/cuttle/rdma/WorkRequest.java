package org.cuttle.rdma;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;

/** One posted request, as a device would read it. {@code key} is the remote or the bound one. */
public record WorkRequest(
    long id,
    int opcode,
    int flags,
    int immediate,
    List<SimulatedDevice.Piece> pieces,
    long remoteAddress,
    int key,
    long memoryWindow,
    SimulatedDevice.Piece bound,
    int access) {
  static List<WorkRequest> chainOf(SendBatch batch) {
    List<WorkRequest> chain = new ArrayList<>();
    for (long next = batch.address(); next != 0; ) {
      MemorySegment struct = SimulatedDevice.at(next, Abi.SEND_WR_BYTES);
      chain.add(read(struct));
      next = struct.get(JAVA_LONG, Abi.SEND_WR_NEXT);
    }
    return chain;
  }

  WorkRequest with(int newFlags, List<SimulatedDevice.Piece> newPieces) {
    return new WorkRequest(
        id,
        opcode,
        newFlags,
        immediate,
        newPieces,
        remoteAddress,
        key,
        memoryWindow,
        bound,
        access);
  }

  public boolean signalled() {
    return (flags & Abi.IBV_SEND_SIGNALED) != 0;
  }

  boolean inline() {
    return (flags & Abi.IBV_SEND_INLINE) != 0;
  }

  public List<Long> addresses() {
    return pieces.stream().map(SimulatedDevice.Piece::address).toList();
  }

  public int bytes() {
    return pieces.stream().mapToInt(SimulatedDevice.Piece::length).sum();
  }

  private static WorkRequest read(MemorySegment struct) {
    long list = struct.get(JAVA_LONG, Abi.SEND_WR_SG_LIST);
    int opcode = struct.get(JAVA_INT, Abi.SEND_WR_OPCODE);
    return new WorkRequest(
        struct.get(JAVA_LONG, Abi.SEND_WR_ID),
        opcode,
        struct.get(JAVA_INT, Abi.SEND_WR_FLAGS),
        struct.get(JAVA_INT, Abi.SEND_WR_IMMEDIATE),
        LongStream.range(0, struct.get(JAVA_INT, Abi.SEND_WR_NUM_SGE))
            .mapToObj(i -> SimulatedDevice.Piece.read(list + i * Abi.SGE_BYTES))
            .toList(),
        struct.get(JAVA_LONG, Abi.SEND_WR_REMOTE_ADDRESS),
        struct.get(
            JAVA_INT, opcode == Abi.IBV_WR_BIND_MW ? Abi.SEND_WR_BIND_KEY : Abi.SEND_WR_REMOTE_KEY),
        struct.get(JAVA_LONG, Abi.SEND_WR_BIND_MEMORY_WINDOW),
        new SimulatedDevice.Piece(
            struct.get(JAVA_LONG, Abi.SEND_WR_BIND_ADDRESS),
            (int) struct.get(JAVA_LONG, Abi.SEND_WR_BIND_LENGTH),
            (int) struct.get(JAVA_LONG, Abi.SEND_WR_BIND_REGION)),
        struct.get(JAVA_INT, Abi.SEND_WR_BIND_ACCESS));
  }
}
