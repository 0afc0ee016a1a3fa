package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.Verbs;

/** An {@code ibv_srq}. */
final class LinuxSharedQueue implements Verbs.SharedQueue {
  final long pointer;
  private final Libraries libs;
  private final MemorySegment postReceive;
  private final MemorySegment refusedOut = Arena.ofAuto().allocate(JAVA_LONG);

  LinuxSharedQueue(Libraries libs, long context, long domain, int depth) throws IOException {
    this.libs = libs;
    this.postReceive = DataPath.function(context, Abi.CONTEXT_POST_SRQ_RECV);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment init = arena.allocate(Abi.SRQ_INIT_BYTES, 8);
      init.set(JAVA_INT, Abi.SRQ_INIT_MAX_WR, depth);
      init.set(JAVA_INT, Abi.SRQ_INIT_MAX_SGE, 1);
      this.pointer = libs.ibv.ibv_create_srq(domain, init.address());
      if (pointer == 0) {
        throw libs.queueFailure("ibv_create_srq");
      }
    }
  }

  @Override
  public void post(ReceiveBatch batch) throws IOException {
    libs.checkPosted(
        "ibv_post_srq_recv",
        DataPath.post(postReceive, pointer, batch.address(), refusedOut.address()));
  }

  @Override
  public void destroy() {
    libs.checkFreed("ibv_destroy_srq", libs.ibv.ibv_destroy_srq(pointer));
  }
}
