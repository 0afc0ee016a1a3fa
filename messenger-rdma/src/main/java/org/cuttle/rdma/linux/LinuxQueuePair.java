package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;

/** The reliable-connected {@code ibv_qp} of an id. */
final class LinuxQueuePair implements Verbs.QueuePair {
  private final Libraries libs;
  private final LinuxId id;
  private final long pointer;
  private final int number;
  private final int maxInlineBytes;
  private final MemorySegment postSend;
  private final MemorySegment postReceive;
  private final MemorySegment refusedOut = Arena.ofAuto().allocate(JAVA_LONG);

  LinuxQueuePair(
      Libraries libs, LinuxId id, long completionQueue, long sharedQueue, int maxInlineBytes) {
    this.libs = libs;
    this.id = id;
    this.pointer = Libraries.pointerAt(id.pointer + Abi.CM_ID_QP);
    this.number = Libraries.intAt(pointer + Abi.QP_NUM);
    this.maxInlineBytes = maxInlineBytes;
    this.postSend = DataPath.function(id.context(), Abi.CONTEXT_POST_SEND);
    this.postReceive = DataPath.function(id.context(), Abi.CONTEXT_POST_RECV);
    AsyncEvents.watch(
        pointer,
        new AsyncEvents.Watched(
            id, id.context(), Byte.toUnsignedInt(id.portNumber()), completionQueue, sharedQueue));
  }

  @Override
  public int number() {
    return number;
  }

  @Override
  public int maxInlineBytes() {
    return maxInlineBytes;
  }

  @Override
  public int post(SendBatch batch) {
    refusedOut.set(JAVA_LONG, 0, 0);
    int errno = DataPath.post(postSend, pointer, batch.address(), refusedOut.address());
    if (errno == 0) {
      return batch.count();
    }
    // With no request named, the doorbell itself failed. It must count as a failure all the same.
    long refused = refusedOut.get(JAVA_LONG, 0);
    return refused == 0 ? batch.count() - 1 : batch.indexOf(refused);
  }

  @Override
  public void postReceives(ReceiveBatch batch) throws IOException {
    libs.checkPosted(
        "ibv_post_recv",
        DataPath.post(postReceive, pointer, batch.address(), refusedOut.address()));
  }

  /** If this fails the device has gone, and touches nothing any more. */
  @Override
  public void moveToError() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment attributes = arena.allocate(Abi.QP_ATTR_BYTES, 8);
      attributes.set(JAVA_INT, Abi.QP_ATTR_STATE, Abi.IBV_QPS_ERR);
      libs.ibv.ibv_modify_qp(pointer, attributes.address(), Abi.IBV_QP_STATE);
    }
  }

  @Override
  public void destroy() {
    AsyncEvents.unwatch(pointer);
    libs.cm.rdma_destroy_qp(id.pointer);
  }
}
