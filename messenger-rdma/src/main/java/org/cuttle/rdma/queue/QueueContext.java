package org.cuttle.rdma.queue;

import java.nio.ByteBuffer;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.SendBatch;

/**
 * What one worker's queue pairs on one device share.
 *
 * @param sendView all of the send Cluster
 * @param batch where work requests are built, for one queue pair at a time
 */
public record QueueContext(
    MemoryManager memory,
    DeviceRegistration registration,
    ByteBuffer sendView,
    SendBatch batch,
    WorkTrace trace) {}
