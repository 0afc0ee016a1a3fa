package org.cuttle.internal.request;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.cuttle.internal.budget.Claimant;
import org.cuttle.internal.budget.WaitQueue;
import org.cuttle.internal.session.Streams;

/**
 * Finds, among the offered replies that wait for memory on all of a messenger's connections, the
 * one that answers the oldest request. Any thread may call it.
 *
 * <p>Calls that each gather several replies can fill the memory with parts, so that none can
 * finish. Replies that are taken in the strict order of their requests finish the oldest such call.
 * So a reply may use the tier that is kept for that only while no older request of its depth lacks
 * an answer.
 */
public final class Seniority {
  /** An offered reply. Its order is its request's age. */
  public abstract static class Candidate extends Claimant {
    /** No older request lacks an answer. */
    protected volatile boolean isOldest;

    /** It has been the oldest that is offered, at a sweep. */
    protected volatile boolean isOverdue;

    protected abstract void onChanged();
  }

  private final List<RequestAges> workers = new CopyOnWriteArrayList<>();
  private final List<WaitQueue<Candidate>> byDepth =
      Stream.generate(WaitQueue<Candidate>::new).limit(Streams.MAX_DEPTH + 1).toList();
  private volatile int count;

  /** Returns the list for one more worker's requests. */
  RequestAges addWorker() {
    RequestAges ages = new RequestAges(this::onOldestGone);
    workers.add(ages);
    return ages;
  }

  public boolean isEmpty() {
    return count == 0;
  }

  /**
   * Lets one reply of each depth pass the older requests that have no answer. They may never get
   * one. This is done only at a sweep, so that slow answers have time to come before that memory is
   * used up.
   */
  public synchronized void sweep() {
    for (int depth = 0; depth < byDepth.size(); depth++) {
      promote(depth);
      Candidate first = byDepth.get(depth).first();
      if (first != null && !first.isOverdue) {
        first.isOverdue = true;
        first.onChanged();
      }
    }
  }

  public synchronized void add(Candidate offer, int depth) {
    if (!byDepth.get(depth).contains(offer)) {
      byDepth.get(depth).add(offer);
      recount(depth, 1);
    }
  }

  public synchronized void remove(Candidate offer, int depth) {
    if (byDepth.get(depth).remove(offer)) {
      recount(depth, -1);
    }
  }

  private void recount(int depth, int change) {
    int sum = count + change;
    count = sum;
    promote(depth);
  }

  private void onOldestGone(int depth) {
    if (!isEmpty()) {
      promote(depth);
    }
  }

  private synchronized void promote(int depth) {
    Candidate first = byDepth.get(depth).first();
    if (first != null
        && !first.isOldest
        && workers.stream().allMatch(ages -> ages.oldest(depth) >= first.order)) {
      first.isOldest = true;
      first.onChanged();
    }
  }
}
