package org.cuttle.rdma.queue;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.SendBatch;

/**
 * The objects that all the queue pairs of one queue group use. Only the group's worker may use them
 * through this record.
 *
 * @param sendView all of the send Cluster
 * @param received the memory of the group's receive buffers
 * @param batch where work requests are built, for one queue pair at a time
 */
public record QueueContext(
    MemoryManager memory,
    DeviceRegistration registration,
    ByteBuffer sendView,
    MemorySegment received,
    SendBatch batch,
    WorkTrace trace) {}
