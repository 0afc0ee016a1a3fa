package org.cuttle.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.cuttle.Priority;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.worker.Worker;
import org.cuttle.memory.HugePages;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class HandoffQueueTest {
  private final BlockPool pool =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});
  private final MemoryLimit limit = new MemoryLimit(1L << 30, () -> {}, Set.of());
  private final QueueAccount account =
      new QueueAccount(limit.holdingOf(limit.self(), Use.QUEUED, 0, Priority.NORMAL), 0, () -> {});
  private final Worker worker = new Worker(() -> 0);
  private final List<String> taken = new ArrayList<>();
  private final HandoffQueue queue =
      new HandoffQueue(
          worker,
          pool,
          account,
          (message, epoch, _) -> taken.add(describe(message, epoch)),
          () -> false);

  @AfterEach
  void anIdleQueueHoldsNothing() {
    assertThat(pool.inUse()).isZero();
    assertThat(account.heldBytes()).isZero();
  }

  @Test
  void eachThreadsMessagesArriveWholeAndInOrderWhateverTheirShape() {
    List<CompletableFuture<List<String>>> senders =
        IntStream.range(0, 4)
            .mapToObj(
                sender ->
                    CompletableFuture.supplyAsync(
                        () -> sendMany(sender), task -> new Thread(task).start()))
            .toList();
    while (!senders.stream().allMatch(CompletableFuture::isDone)) {
      worker.runSignals();
    }
    drain();
    for (int sender = 0; sender < senders.size(); sender++) {
      String prefix = sender + " ";
      assertThat(taken.stream().filter(each -> each.startsWith(prefix)).toList())
          .isEqualTo(senders.get(sender).join());
    }
  }

  @Test
  void aMessageWhoseBytesCannotBeReadIsPassedOverAndHoldsNothing() {
    for (int size : new int[] {8, 2000, 100_000}) {
      MessageDescriptor gone = message(0, 0, 0);
      try (Arena arena = Arena.ofConfined()) {
        gone.data.set(arena.allocate(size), 0, size);
      }
      gone.tracker = "tracker";
      account.hold(size);
      assertThatThrownBy(() -> queue.add(gone, 0, account, size))
          .isInstanceOf(IllegalStateException.class);
    }
    MessageDescriptor next = message(1, 0, 10);
    queue.add(next, 0, null, 0);
    drain();
    assertThat(taken).containsExactly(describe(next, 0));
  }

  private List<String> sendMany(int sender) {
    SplittableRandom random = new SplittableRandom(sender);
    List<String> sent = new ArrayList<>();
    for (int i = 0; i < 5000; i++) {
      int front = random.nextInt(random.nextInt(50) == 0 ? Header.MAX_FRONT_BYTES : 20);
      int data = random.nextInt(random.nextInt(50) == 0 ? 100_000 : 1100);
      MessageDescriptor message = message(sender, front, data);
      message.requestId = i;
      message.tracker = random.nextInt(3) == 0 ? "tracker " + i : null;
      message.deadlineNanos = random.nextInt(5) == 0 ? i : MessageDescriptor.NO_DEADLINE;
      int held = message.payloadBytes() > 1024 ? 2 * message.payloadBytes() : 0;
      account.hold(held);
      queue.add(message, i / 1000, account, held);
      sent.add(describe(message, i / 1000));
    }
    return sent;
  }

  private void drain() {
    for (int ran = 1; ran > 0; ) {
      ran = worker.runSignals();
    }
  }

  private static MessageDescriptor message(int sender, int frontBytes, int dataBytes) {
    byte[] bytes = new byte[frontBytes + dataBytes];
    new SplittableRandom(bytes.length).nextBytes(bytes);
    MessageDescriptor message = new MessageDescriptor();
    message.kind = Header.REPLY;
    message.type = sender;
    message.front.set(ByteBuffer.wrap(bytes), 0, frontBytes);
    message.data.set(ByteBuffer.wrap(bytes), frontBytes, dataBytes);
    return message;
  }

  private static String describe(MessageDescriptor message, int epoch) {
    return "%d %d %d %s %d %d %d"
        .formatted(
            message.type,
            message.requestId,
            epoch,
            message.tracker,
            message.deadlineNanos,
            hashOf(message.front),
            hashOf(message.data));
  }

  private static int hashOf(Span bytes) {
    return bytes.buffer().slice(bytes.offset(), bytes.length()).hashCode();
  }
}
