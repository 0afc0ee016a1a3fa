package org.cuttle.bench.engine;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.cuttle.Priority;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockCache;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ChunkAllocator;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.FrameReader;
import org.cuttle.internal.frame.FrameSink;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Sizes;
import org.cuttle.internal.runtime.HandoffQueue;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.GatherList;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.QueuedBytes;
import org.cuttle.internal.session.ReceiveListener;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.SendListener;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.session.Workspace;
import org.cuttle.internal.telemetry.Counters;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.Cluster;
import org.cuttle.memory.HugePages;
import org.cuttle.transport.Pieces;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** The parts of a message's path that do no I/O, each for 64-byte messages. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 3, time = 400, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 1, time = 400, timeUnit = TimeUnit.MILLISECONDS)
@Fork(value = 1, jvmArgsAppend = "--enable-native-access=ALL-UNNAMED")
public class EngineBenchmark {
  private static final int BATCH = 64;

  private final BlockPool pool =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});
  private final BlockCache cache = pool.newCache(() -> true);
  private final MemoryLimit limit = new MemoryLimit(1 << 30, () -> {}, Set.of());
  private final Workspace workspace =
      new Workspace(
          new ChunkAllocator(Cluster.allocate(16 * 1024, 128, HugePages.OFF)), cache, limit);

  private final Sink sink =
      new Sink(
          new QueueAccount(
              limit.holdingOf(limit.self(), Use.QUEUED, 0, Priority.NORMAL), 0, () -> {}));
  private final Worker worker = new Worker(() -> 0);
  private final HandoffQueue handoffs = new HandoffQueue(worker, pool, null, sink, () -> true);
  private final MessageDescriptor message = new MessageDescriptor();
  private final Session session =
      new Session(workspace, sink, sink, new Counters(), 4 << 20, new Sizes(1024, 1024));
  private final FrameReader toSession = workspace.newReader();
  private final FrameReader toSink = workspace.newReader();
  private final ByteBuffer frame =
      ByteBuffer.allocateDirect(Bundle.HEADER_BYTES + Bundle.PREFIX_BYTES + 64)
          .order(LITTLE_ENDIAN);

  private final Checksum checksum = new Checksum();

  /** The session is its own peer, so that one object does both ends' work. */
  @Setup
  public void connect() throws IOException {
    session.attach(session.positions(limit.self()), new Sizes(1024, 1024));
    toSession.deliverTo(session, session);
    toSink.deliverTo(sink, null);
    message.kind = Header.MESSAGE;
    message.circuit = Circuits.of(Circuits.NORMAL, 0);
    message.data.set(ByteBuffer.allocateDirect(64), 0, 64);
  }

  @Benchmark
  public long writeAndReadAFrame() throws IOException {
    message.writeBundled(frame, Bundle.HEADER_BYTES);
    int bytes = message.bundledBytes();
    Bundle.writeHeader(
        frame, 0, message.circuit, bytes, checksum.of(frame, Bundle.HEADER_BYTES, bytes));
    toSink.read(frame, 0, frame.capacity());
    return sink.count;
  }

  @Benchmark
  @OperationsPerInvocation(BATCH)
  public long sendReceiveAndAcknowledgeInASession() throws IOException {
    for (int i = 0; i < BATCH; i++) {
      session.enqueue(message);
    }
    while (session.mayHaveOutput()) {
      GatherList gather = workspace.takeGather();
      session.fill(gather, 0);
      Pieces pieces = gather.pieces();
      for (int i = 0; i < pieces.count(); i++) {
        toSession.read(pieces.buffer(i).order(LITTLE_ENDIAN), pieces.offset(i), pieces.length(i));
      }
      workspace.recycle(gather);
      session.onWritten();
    }
    return sink.count;
  }

  @Benchmark
  @OperationsPerInvocation(BATCH)
  public int handOverOnOneThread() {
    for (int i = 0; i < BATCH; i++) {
      handoffs.add(message, 0, null, 0);
    }
    return worker.runSignals();
  }

  /** Counts what reaches it. */
  private static final class Sink
      implements FrameSink, SendListener, ReceiveListener, HandoffQueue.Taker {
    private final QueueAccount account;
    long count;

    Sink(QueueAccount account) {
      this.account = account;
    }

    @Override
    public void admit(Header header) {}

    @Override
    public void onFrame(Header header, ByteBuffer bytes, int frontAt) {}

    @Override
    public void onBundle(int circuit, ByteBuffer bytes, int at, int end) {
      count++;
    }

    @Override
    public void takeOver(MessageDescriptor message, int epoch, int copiedBytes) {
      count++;
    }

    @Override
    public void onMessage(MessageDescriptor message, ReceiveWindow window) {
      count++;
    }

    @Override
    public void onOffer(int circuit, long key, int bytes) {}

    @Override
    public @Nullable Block place(MessageDescriptor message, int length) {
      return null;
    }

    @Override
    public QueueAccount accountOf(int circuit, boolean wanted) {
      return account;
    }

    @Override
    public void onWindowMayOpen() {}

    @Override
    public void onAcknowledged(Object tracker) {}

    @Override
    public void onUndelivered(MessageDescriptor message, boolean started) {}

    @Override
    public void onDropped(MessageDescriptor message) {}

    @Override
    public void onDequeued(int circuit, long bytes) {}

    @Override
    public QueuedBytes queuedBytesOf(int circuit) {
      return new QueuedBytes();
    }

    @Override
    public boolean tryStart(Object tracker) {
      return true;
    }

    @Override
    public boolean isWithdrawn(Object tracker) {
      return false;
    }
  }
}
