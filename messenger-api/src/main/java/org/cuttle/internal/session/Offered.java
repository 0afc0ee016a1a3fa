package org.cuttle.internal.session;

import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * The messages that one circuit of replies has set aside, because the peer had no memory for them.
 * Each call has a queue of its own here. An OFFER frame tells the peer the size of the first
 * messages in a call's queue, and the peer answers with PULL when it has memory for them. The peer
 * can thus choose the order in which it takes the calls' answers. Only the session's worker may use
 * it.
 */
final class Offered {
  /** One call's messages, in order. */
  static final class Call {
    final long key;
    final SendQueue queue;

    /**
     * The bytes of these messages' data that lie in the application's own memory. Such data is
     * normally not charged to the queue's account, but it is while it waits here. No queue limit
     * bounds what is set aside, so a peer could otherwise pin all that memory.
     */
    private long pinnedBytes;

    private Call(long key, SendQueue queue) {
      this.key = key;
      this.queue = queue;
    }
  }

  private final Workspace workspace;
  private final QueueAccount account;
  private final Map<Long, Call> calls = new LinkedHashMap<>();
  private final ArrayDeque<Call> unannounced = new ArrayDeque<>();

  Offered(Workspace workspace, QueueAccount account) {
    this.workspace = workspace;
    this.account = account;
  }

  boolean isEmpty() {
    return calls.isEmpty();
  }

  boolean hasOffersDue() {
    return !unannounced.isEmpty();
  }

  /** Returns a copy, oldest first. */
  List<Call> calls() {
    return List.copyOf(calls.values());
  }

  @Nullable Call find(long key) {
    return calls.isEmpty() ? null : calls.get(key);
  }

  /** Returns a call's queue, which it makes if need be. */
  Call open(long key) {
    Call call = calls.get(key);
    if (call == null) {
      call = new Call(key, new SendQueue(workspace, account));
      calls.put(key, call);
      unannounced.add(call);
    }
    return call;
  }

  /** A message with that data has joined a call's queue. */
  void onAdded(Call call, @Nullable Block data, int length) {
    if (data != null && !data.isPooled()) {
      call.pinnedBytes += length;
      account.hold(length);
    }
  }

  /** Forgets a call. The caller takes over its messages. */
  void close(Call call) {
    calls.remove(call.key);
    account.release(call.pinnedBytes);
  }

  /** Offers each call's next message, or several that make up no more than {@code batchBytes}. */
  void addOffers(GatherList gather, int circuit, int batchBytes) {
    while (!unannounced.isEmpty() && gather.hasRoom()) {
      Call call = unannounced.remove();
      Entry first = call.queue.head();
      if (first != null) {
        int bytes = first.circuitBytes();
        for (Entry next = first.next;
            next != null && bytes + next.circuitBytes() <= batchBytes;
            next = next.next) {
          bytes += next.circuitBytes();
        }
        call.queue.closeTail();
        gather.addOffer(circuit, call.key, bytes);
      }
    }
  }
}
