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
import java.util.function.Predicate;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Verbs;

/**
 * Reads a device's asynchronous events, such as the failure of a queue pair. The whole process has
 * only one descriptor for a device's events. So each device gets one thread, which reads that
 * descriptor and passes each event to the worker that owns the affected queue pair. Any thread may
 * call it.
 */
final class AsyncEvents {
  /** A queue pair's id, and the things whose failure ends it. */
  record Watched(LinuxId id, long context, int port, long completionQueue, long sharedQueue) {}

  private static final Map<Long, AsyncEvents> BY_CONTEXT = new HashMap<>();
  private static final Map<Long, Watched> BY_QUEUE_PAIR = new ConcurrentHashMap<>();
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

  static void watch(long queuePair, Watched watched) {
    BY_QUEUE_PAIR.put(queuePair, watched);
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

  private void dispatch(MemorySegment event) {
    long element = event.get(JAVA_LONG, Abi.ASYNC_EVENT_ELEMENT);
    int port = event.get(JAVA_INT, Abi.ASYNC_EVENT_ELEMENT);
    switch (event.get(JAVA_INT, Abi.ASYNC_EVENT_TYPE)) {
      case Abi.IBV_EVENT_QP_LAST_WQE_REACHED ->
          raise(element, Verbs.Event.Kind.LAST_RECEIVE_REACHED, "the queue pair failed");
      case Abi.IBV_EVENT_QP_FATAL ->
          raise(element, Verbs.Event.Kind.FAILED, "the queue pair failed");
      case Abi.IBV_EVENT_QP_REQ_ERR ->
          raise(element, Verbs.Event.Kind.FAILED, "the peer's device sent an invalid request");
      case Abi.IBV_EVENT_QP_ACCESS_ERR ->
          raise(
              element,
              Verbs.Event.Kind.FAILED,
              "the peer reached for memory that is not open to it");
      case Abi.IBV_EVENT_PORT_ERR ->
          raiseWhere(
              each -> each.port() == port,
              Verbs.Event.Kind.FAILED,
              "the RDMA device's port went down");
      case Abi.IBV_EVENT_CQ_ERR ->
          raiseWhere(
              each -> each.completionQueue() == element,
              Verbs.Event.Kind.QUEUES_FAILED,
              "the completion queue failed");
      case Abi.IBV_EVENT_SRQ_ERR ->
          raiseWhere(
              each -> each.sharedQueue() == element,
              Verbs.Event.Kind.QUEUES_FAILED,
              "the shared receive queue failed");
      case Abi.IBV_EVENT_DEVICE_FATAL ->
          raiseWhere(_ -> true, Verbs.Event.Kind.QUEUES_FAILED, "the RDMA device failed");
      default -> {}
    }
  }

  private static void raise(long queuePair, Verbs.Event.Kind kind, String detail) {
    Watched watched = BY_QUEUE_PAIR.get(queuePair);
    if (watched != null) {
      watched.id().raise(kind, detail);
    }
  }

  private void raiseWhere(Predicate<Watched> affected, Verbs.Event.Kind kind, String detail) {
    for (Watched each : BY_QUEUE_PAIR.values()) {
      if (each.context() == context && affected.test(each)) {
        each.id().raise(kind, detail);
      }
    }
  }
}
