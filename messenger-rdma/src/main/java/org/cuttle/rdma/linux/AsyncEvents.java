package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.rdma.verbs.Abi;

/**
 * Reads a device's asynchronous events. The whole process shares one descriptor for them, so one
 * thread for each device reads it, and passes each event to its queue pair's worker.
 */
final class AsyncEvents {
  private static final Map<Long, AsyncEvents> BY_CONTEXT = new HashMap<>();
  private static final Map<Long, LinuxId> BY_QUEUE_PAIR = new ConcurrentHashMap<>();
  private static final long PAUSE_NANOS = 10_000_000;

  private final Libraries libs;
  private final long context;
  private final Poller poller;
  private final CompletableFuture<Boolean> finished = new CompletableFuture<>();
  private int users;
  private volatile boolean stopped;

  private AsyncEvents(Libraries libs, long context) throws IOException {
    this.libs = libs;
    this.context = context;
    this.poller = new Poller(libs, Libraries.intAt(context + Abi.CONTEXT_ASYNC_FD));
  }

  static AsyncEvents acquire(Libraries libs, long context) throws IOException {
    synchronized (BY_CONTEXT) {
      AsyncEvents events = BY_CONTEXT.get(context);
      if (events == null) {
        events = new AsyncEvents(libs, context);
        BY_CONTEXT.put(context, events);
        Thread.ofPlatform().daemon().name("cuttle-verbs-events").start(events::run);
      }
      events.users++;
      return events;
    }
  }

  static void watch(long queuePair, LinuxId id) {
    BY_QUEUE_PAIR.put(queuePair, id);
  }

  static void unwatch(long queuePair) {
    BY_QUEUE_PAIR.remove(queuePair);
  }

  /** The last user waits for the thread, since the context may be freed as soon as it returns. */
  void release() {
    synchronized (BY_CONTEXT) {
      if (--users == 0) {
        BY_CONTEXT.remove(context);
        stopped = true;
        poller.wake();
        finished.completeOnTimeout(false, 30, TimeUnit.SECONDS).join();
      }
    }
  }

  private void run() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment event = arena.allocate(Abi.ASYNC_EVENT_BYTES, 8);
      while (!stopped) {
        boolean readable = poller.await(Long.MAX_VALUE) > 1;
        if (libs.ibv.ibv_get_async_event(context, event.address()) == 0) {
          dispatch(event);
          libs.ibv.ibv_ack_async_event(event.address());
        } else if (readable) {
          LockSupport.parkNanos(PAUSE_NANOS); // A removed device's descriptor is always ready.
        }
      }
    } finally {
      poller.close();
      finished.complete(true);
    }
  }

  /** Every fatal error of a queue pair ends in this one event, so no other needs handling. */
  private static void dispatch(MemorySegment event) {
    if (event.get(JAVA_INT, Abi.ASYNC_EVENT_TYPE) == Abi.IBV_EVENT_QP_LAST_WQE_REACHED) {
      LinuxId id = BY_QUEUE_PAIR.get(event.get(JAVA_LONG, Abi.ASYNC_EVENT_QP));
      if (id != null) {
        id.onLastReceiveReached();
      }
    }
  }
}
