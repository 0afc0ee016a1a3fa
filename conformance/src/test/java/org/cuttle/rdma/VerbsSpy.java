package org.cuttle.rdma;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Completions;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.transport.TransportProvider;

/** Stands between the transport and any verbs, real or simulated, to watch it and to break it. */
public final class VerbsSpy {

  private record Spied(VerbsSpy spy, Object target) implements java.lang.reflect.InvocationHandler {
    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
      return spy.call(target, method, arguments);
    }
  }

  private final Verbs verbs;
  private final Set<Verbs.QueuePair> queuePairs = new HashSet<>();
  private final List<List<WorkRequest>> doorbells = new ArrayList<>();
  private final AtomicInteger registrations = new AtomicInteger();
  private final AtomicInteger invalidations = new AtomicInteger();
  private volatile boolean refusing;
  private final Set<Integer> statuses = ConcurrentHashMap.newKeySet();
  private int opcodeToRefuse = -1;
  private long bytesUntilFailure = Long.MAX_VALUE;

  public VerbsSpy(Verbs verbs) {
    this.verbs = (Verbs) wrap(verbs, Verbs.class);
  }

  /**
   * With the personality of a device that has no shared queues, Soft-RoCE does without them too.
   * The simulated device gets no such help, so the transport must find out for itself.
   */
  public static TransportProvider providerOn(Verbs verbs) {
    RdmaProvider provider = new RdmaProvider(verbs);
    return Personality.CHOSEN.hasSharedQueues() || unwrap(verbs) instanceof SimulatedVerbs
        ? provider
        : provider.withoutSharedQueues();
  }

  public TransportProvider provider() {
    return providerOn(verbs);
  }

  /** Returns the chains that were posted since the last call. */
  public synchronized List<List<WorkRequest>> takeDoorbells() {
    List<List<WorkRequest>> taken = List.copyOf(doorbells);
    doorbells.clear();
    return taken;
  }

  /** Returns the most credits that one of the chains granted at once. */
  public static int largestGrant(List<List<WorkRequest>> doorbells) {
    return doorbells.stream()
        .flatMap(List::stream)
        .filter(
            send ->
                send.opcode() == Abi.IBV_WR_SEND_WITH_IMM
                    && !ImmediateData.has(send.immediate(), ImmediateData.RETURN))
        .mapToInt(send -> ImmediateData.count(send.immediate()))
        .max()
        .orElse(0);
  }

  /** Returns the statuses that completions have had. */
  public Set<Integer> statuses() {
    return statuses;
  }

  /** Has the device refuse the next chain that has such a request in it. */
  public synchronized void refuseOnce(int opcode) {
    opcodeToRefuse = opcode;
  }

  /** Posts a Read or a Write again on the one queue pair, as a peer that had kept its key would. */
  public synchronized void replay(WorkRequest request) {
    SendBatch batch = new SendBatch();
    SimulatedDevice.Piece piece = request.pieces().getFirst();
    batch.add(request.id(), request.opcode());
    batch.addFlag(Abi.IBV_SEND_SIGNALED);
    batch.setRemote(request.remoteAddress(), request.key());
    batch.addPiece(piece.address(), 64, piece.key());
    queuePairs.iterator().next().post(batch);
  }

  /** Returns how many of this end's memory windows its peers have shut. */
  public int invalidations() {
    return invalidations.get();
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
      case "post" -> {
        if (target instanceof Verbs.QueuePair && refuses((SendBatch) plain[0])) {
          return 0;
        }
        before(target, method, plain);
      }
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
    if (target instanceof Verbs.CompletionQueue && method.getName().equals("poll")) {
      for (int i = 0; i < (int) result; i++) {
        statuses.add(((Completions) plain[0]).status(i));
        invalidations.addAndGet(
            ((Completions) plain[0]).status(i) == 0 && ((Completions) plain[0]).hasInvalidated(i)
                ? 1
                : 0);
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

  private synchronized boolean refuses(SendBatch batch) {
    boolean refused =
        WorkRequest.chainOf(batch).stream().anyMatch(each -> each.opcode() == opcodeToRefuse);
    opcodeToRefuse = refused ? -1 : opcodeToRefuse;
    return refused;
  }

  private void before(Object target, Method method, Object[] arguments) {
    if (target instanceof Verbs.QueuePair queuePair) {
      synchronized (this) {
        if (method.getName().equals("destroy")) {
          queuePairs.remove(queuePair);
        } else if (method.getName().equals("post")) {
          doorbells.add(WorkRequest.chainOf((SendBatch) arguments[0]));
          bytesUntilFailure -= doorbells.getLast().stream().mapToInt(WorkRequest::bytes).sum();
          if (bytesUntilFailure < 0) {
            bytesUntilFailure = Long.MAX_VALUE;
            failQueuePairs();
          }
        }
      }
    }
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
