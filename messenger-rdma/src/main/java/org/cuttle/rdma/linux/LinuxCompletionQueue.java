package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/** An {@code ibv_cq} with a completion channel of its own. */
final class LinuxCompletionQueue implements Verbs.CompletionQueue {
  /**
   * Queues take the device's interrupt vectors in turn, so that their wake-ups spread over the
   * processors.
   */
  private static final AtomicInteger NEXT_VECTOR = new AtomicInteger();

  final long pointer;
  private final Libraries libs;
  private final @Nullable LinuxChannel owner;
  private final long channel;
  private final int fd;
  private final MemorySegment pollCq;
  private final MemorySegment requestNotification;
  private final MemorySegment eventOut = Arena.ofAuto().allocate(JAVA_LONG, 2);
  private int wakesSeen;
  private boolean armed;

  LinuxCompletionQueue(Libraries libs, long context, int entries, @Nullable LinuxChannel owner)
      throws IOException {
    this.libs = libs;
    this.owner = owner;
    this.pollCq = DataPath.function(context, Abi.CONTEXT_POLL_CQ);
    this.requestNotification = DataPath.function(context, Abi.CONTEXT_REQ_NOTIFY_CQ);
    this.channel =
        libs.checkPointer("ibv_create_comp_channel", libs.ibv.ibv_create_comp_channel(context));
    int vectors = Math.max(1, Libraries.intAt(context + Abi.CONTEXT_VECTORS));
    this.pointer =
        libs.ibv.ibv_create_cq(
            context, entries, 0, channel, Math.floorMod(NEXT_VECTOR.getAndIncrement(), vectors));
    if (pointer == 0) {
      IOException failure = libs.queueFailure("ibv_create_cq");
      libs.ibv.ibv_destroy_comp_channel(channel);
      throw failure;
    }
    this.fd = Libraries.intAt(channel + Abi.COMP_CHANNEL_FD);
    if (owner != null && !owner.poller.watch(fd)) {
      destroy();
      throw new IOException(
          "a worker has all the completion queues that it can wait on. Add workers.");
    }
  }

  @Override
  public int poll(Completions into) throws IOException {
    int count = DataPath.poll(pollCq, pointer, Completions.CAPACITY, into.address());
    if (count < 0) {
      throw new IOException("ibv_poll_cq failed with " + count);
    }
    return count;
  }

  /** An event that has not been seen yet leaves the descriptor readable, and ends the next wait. */
  @Override
  public void arm() throws IOException {
    int wakes = requireNonNull(owner).completionWakes.get();
    if (wakes != wakesSeen) {
      wakesSeen = wakes;
      long out = eventOut.address();
      if (libs.ibv.ibv_get_cq_event(channel, out, out + Long.BYTES) == 0) {
        libs.ibv.ibv_ack_cq_events(pointer, 1);
        armed = false;
      }
    }
    if (!armed) {
      int errno = DataPath.requestNotification(requestNotification, pointer);
      if (errno != 0) {
        throw new IOException("ibv_req_notify_cq failed: " + libs.libc.strerror(errno));
      }
      armed = true;
    }
  }

  @Override
  public void destroy() {
    if (owner != null) {
      owner.poller.unwatch(fd);
    }
    libs.checkFreed("ibv_destroy_cq", libs.ibv.ibv_destroy_cq(pointer));
    libs.checkFreed("ibv_destroy_comp_channel", libs.ibv.ibv_destroy_comp_channel(channel));
  }
}
