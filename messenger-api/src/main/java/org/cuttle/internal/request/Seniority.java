package org.cuttle.internal.request;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.cuttle.internal.budget.Claimant;
import org.cuttle.internal.budget.WaitQueue;
import org.cuttle.internal.session.Circuits;

/**
 * Finds, among the offered replies that wait for memory on all of a messenger's connections, the
 * one that answers the oldest request. Any thread may call it.
 *
 * <p>An application may send several requests for one operation, and keep each reply until it has
 * them all. Many such operations could fill the memory while each has only some of its replies, and
 * then none could finish. If replies are taken in the strict order of their requests, the oldest
 * operation gets all its replies, finishes, and frees their memory. The ledger has a tier for that
 * purpose, {@code Use.OLDEST}. A reply may use that tier only while no older request of its depth
 * lacks an answer.
 */
public final class Seniority {
  /**
   * A reply that the peer has offered, and that waits for memory. Its {@link Claimant#order} is its
   * request's age.
   */
  public abstract static class Candidate extends Claimant {
    /** Whether every older request of its depth has an answer, or memory for one. */
    protected volatile boolean isOldest;

    /** Whether a sweep has found it to be the oldest offered reply of its depth. */
    protected volatile boolean isOverdue;

    protected abstract void onChanged();
  }

  private final List<RequestAges> workers = new CopyOnWriteArrayList<>();
  private final List<WaitQueue<Candidate>> byDepth =
      Stream.generate(WaitQueue<Candidate>::new).limit(Circuits.MAX_DEPTH + 1).toList();
  private volatile int count;

  /**
   * Returns a new {@link RequestAges} for one more worker, and includes it in the search for the
   * oldest request.
   */
  RequestAges addWorker() {
    RequestAges ages = new RequestAges(this::onOldestGone);
    workers.add(ages);
    return ages;
  }

  public boolean isEmpty() {
    return count == 0;
  }

  /**
   * Lets one reply of each depth pass the older requests that have no answer. Those requests may
   * never get one. This is done only at the periodic sweep for memory, so that slow answers have
   * time to come before younger replies have used up the memory.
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
