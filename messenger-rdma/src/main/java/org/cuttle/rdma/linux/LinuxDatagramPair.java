package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.ReceiveBatch;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;

/** The unreliable-datagram {@code ibv_qp} of an id, and the address handles that it sends to. */
final class LinuxDatagramPair implements Verbs.DatagramPair {
  private static final int GID_BYTES = 16;
  private static final int IPV4_BYTES = 4;

  /**
   * Over IPv4, RoCE leaves the IP header at the end of the 40 bytes. This is its source address.
   */
  private static final int IPV4_SOURCE = 32;

  private static final MemorySegment IPV4_PREFIX =
      MemorySegment.ofArray(new byte[] {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, -1});

  private final Libraries libs;
  private final LinuxId id;
  private final long domain;
  private final long pointer;
  private final MemorySegment postSend;
  private final MemorySegment postReceive;
  private final MemorySegment refusedOut = Arena.ofAuto().allocate(JAVA_LONG);

  /**
   * Handles that a posted send may still use are destroyed with the queue pair, or after this many
   * more.
   */
  private static final int MAX_RETIRED = 64;

  private final ArrayDeque<Long> retired = new ArrayDeque<>();

  LinuxDatagramPair(Libraries libs, LinuxId id, long domain) {
    this.libs = libs;
    this.id = id;
    this.domain = domain;
    this.pointer = Libraries.pointerAt(id.pointer + Abi.CM_ID_QP);
    this.postSend = DataPath.function(id.context(), Abi.CONTEXT_POST_SEND);
    this.postReceive = DataPath.function(id.context(), Abi.CONTEXT_POST_RECV);
  }

  @Override
  public int post(SendBatch batch) {
    return DataPath.post(postSend, pointer, batch.address(), refusedOut.address()) == 0
        ? batch.count()
        : 0;
  }

  @Override
  public void postReceives(ReceiveBatch batch) throws IOException {
    libs.checkPosted(
        "ibv_post_recv",
        DataPath.post(postReceive, pointer, batch.address(), refusedOut.address()));
  }

  @Override
  public Verbs.Destination groupDestination() {
    return new Destination(copyOfJoin());
  }

  /** The way back is the way to the group, but for the sender's own GID, LID and queue pair. */
  @Override
  public Verbs.Destination destinationOf(Completions arrivals, int index) {
    MemorySegment parameters = copyOfJoin();
    MemorySegment header = Libraries.bytesAt(arrivals.id(index), Abi.GRH_BYTES);
    MemorySegment gid = parameters.asSlice(Abi.UD_DESTINATION_GID, GID_BYTES);
    if (gid.mismatch(IPV4_PREFIX) == IPV4_PREFIX.byteSize()) {
      gid.asSlice(GID_BYTES - IPV4_BYTES).copyFrom(header.asSlice(IPV4_SOURCE, IPV4_BYTES));
    } else {
      gid.copyFrom(header.asSlice(Abi.GRH_SOURCE_GID, GID_BYTES));
    }
    parameters.set(JAVA_SHORT, Abi.UD_DESTINATION_LID, arrivals.sourceLid(index));
    parameters.set(JAVA_INT, Abi.UD_QP_NUM, arrivals.sourceQueuePair(index));
    return new Destination(parameters);
  }

  @Override
  public void destroy() {
    libs.cm.rdma_destroy_qp(id.pointer);
    destroyRetiredBeyond(0);
  }

  private MemorySegment copyOfJoin() {
    MemorySegment parameters = Arena.ofAuto().allocate(Abi.UD_BYTES, 8).copyFrom(id.joinParameters);
    if (id.trafficClass != 0) {
      parameters.set(JAVA_BYTE, Abi.UD_TRAFFIC_CLASS, (byte) id.trafficClass);
    }
    return parameters;
  }

  private void destroyRetiredBeyond(int kept) {
    while (retired.size() > kept) {
      libs.checkFreed("ibv_destroy_ah", libs.ibv.ibv_destroy_ah(retired.remove()));
    }
  }

  /** Its handle is made for its first send, since most members are never answered. */
  private final class Destination implements Verbs.Destination {
    private final MemorySegment parameters;
    private long handle;

    Destination(MemorySegment parameters) {
      this.parameters = parameters;
    }

    @Override
    public long handle() throws IOException {
      if (handle == 0) {
        handle =
            libs.checkPointer(
                "ibv_create_ah",
                libs.ibv.ibv_create_ah(domain, parameters.address() + Abi.UD_ADDRESS));
      }
      return handle;
    }

    @Override
    public int queuePair() {
      return parameters.get(JAVA_INT, Abi.UD_QP_NUM);
    }

    @Override
    public int queueKey() {
      return parameters.get(JAVA_INT, Abi.UD_QKEY);
    }

    @Override
    public void close() {
      if (handle != 0) {
        retired.add(handle);
        handle = 0;
        destroyRetiredBeyond(MAX_RETIRED);
      }
    }
  }
}
