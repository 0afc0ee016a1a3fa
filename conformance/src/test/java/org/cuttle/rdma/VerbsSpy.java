package org.cuttle.rdma;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportProvider;

/** Stands between the transport and any verbs, real or simulated, to watch it and to break it. */
public final class VerbsSpy {
  /** One posted send request, with its pieces' addresses. */
  public record Posted(boolean signalled, int immediate, List<Long> addresses, int bytes) {}

  private record Spied(VerbsSpy spy, Object target) implements java.lang.reflect.InvocationHandler {
    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
      return spy.call(target, method, arguments);
    }
  }

  private final Verbs verbs;
  private final Set<Verbs.QueuePair> queuePairs = new HashSet<>();
  private final List<List<Posted>> doorbells = new ArrayList<>();
  private final AtomicInteger registrations = new AtomicInteger();
  private volatile boolean refusing;
  private long bytesUntilFailure = Long.MAX_VALUE;

  public VerbsSpy(Verbs verbs) {
    this.verbs = (Verbs) wrap(verbs, Verbs.class);
  }

  public static TransportProvider providerOn(Verbs verbs) {
    return new RdmaProvider(verbs);
  }

  public TransportProvider provider() {
    return providerOn(verbs);
  }

  /** Returns the chains that were posted since the last call. */
  public synchronized List<List<Posted>> takeDoorbells() {
    List<List<Posted>> taken = List.copyOf(doorbells);
    doorbells.clear();
    return taken;
  }

  /** Returns the most credits that one of the chains granted at once. */
  public static int largestGrant(List<List<Posted>> doorbells) {
    return doorbells.stream()
        .flatMap(List::stream)
        .filter(send -> !Stamp.has(send.immediate(), Stamp.RETURN))
        .mapToInt(send -> Stamp.count(send.immediate()))
        .max()
        .orElse(0);
  }

  public int registrations() {
    return registrations.get();
  }

  public synchronized int queuePairs() {
    return queuePairs.size();
  }

  /** Moves every queue pair to the error state, behind the transport's back. */
  public synchronized void failQueuePairs() {
    queuePairs.forEach(Verbs.QueuePair::moveToError);
  }

  /** Fails the queue pairs once this many more bytes have been posted. */
  public synchronized void failAfter(long bytes) {
    bytesUntilFailure = bytes;
  }

  public void refuseQueuePairs(boolean refusing) {
    this.refusing = refusing;
  }

  private Object call(Object target, Method method, Object[] arguments) throws Throwable {
    Object[] plain =
        arguments == null ? null : Stream.of(arguments).map(VerbsSpy::unwrap).toArray();
    switch (method.getName()) {
      case "createQueuePair" -> {
        if (refusing) {
          throw new IOException("the test refuses queue pairs");
        }
      }
      case "register" -> registrations.incrementAndGet();
      default -> before(target, method, plain);
    }
    Object result;
    try {
      result = method.invoke(target, plain);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
    if (result instanceof Verbs.QueuePair queuePair) {
      synchronized (this) {
        queuePairs.add(queuePair);
      }
    }
    if (result instanceof Verbs.Event event) {
      Verbs.Id id = (Verbs.Id) wrap(event.id(), Verbs.Id.class);
      return new Verbs.Event(event.kind(), id, event.detail(), event.privateData());
    }
    Class<?> type = method.getReturnType();
    return result != null && type.isInterface() && type.getEnclosingClass() == Verbs.class
        ? wrap(result, type)
        : result;
  }

  private void before(Object target, Method method, Object[] arguments) {
    if (target instanceof Verbs.QueuePair queuePair) {
      synchronized (this) {
        if (method.getName().equals("destroy")) {
          queuePairs.remove(queuePair);
        } else if (method.getName().equals("post")) {
          doorbells.add(read((SendBatch) arguments[0]));
          bytesUntilFailure -= doorbells.getLast().stream().mapToInt(Posted::bytes).sum();
          if (bytesUntilFailure < 0) {
            bytesUntilFailure = Long.MAX_VALUE;
            failQueuePairs();
          }
        }
      }
    }
  }

  private static List<Posted> read(SendBatch batch) {
    List<Posted> chain = new ArrayList<>();
    for (long next = batch.address(); next != 0; ) {
      MemorySegment request = SimulatedDevice.at(next, Abi.SEND_WR_BYTES);
      long list = request.get(JAVA_LONG, Abi.SEND_WR_SG_LIST);
      List<SimulatedDevice.Piece> pieces =
          LongStream.range(0, request.get(JAVA_INT, Abi.SEND_WR_NUM_SGE))
              .mapToObj(i -> SimulatedDevice.Piece.read(list + i * Abi.SGE_BYTES))
              .toList();
      chain.add(
          new Posted(
              (request.get(JAVA_INT, Abi.SEND_WR_FLAGS) & Abi.IBV_SEND_SIGNALED) != 0,
              request.get(JAVA_INT, Abi.SEND_WR_IMMEDIATE),
              pieces.stream().map(SimulatedDevice.Piece::address).toList(),
              pieces.stream().mapToInt(SimulatedDevice.Piece::length).sum()));
      next = request.get(JAVA_LONG, Abi.SEND_WR_NEXT);
    }
    return chain;
  }

  private Object wrap(Object target, Class<?> type) {
    return Proxy.newProxyInstance(
        type.getClassLoader(), new Class<?>[] {type}, new Spied(this, target));
  }

  private static Object unwrap(Object value) {
    return value != null && Proxy.isProxyClass(value.getClass())
        ? ((Spied) Proxy.getInvocationHandler(value)).target()
        : value;
  }
}
