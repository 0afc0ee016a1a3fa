package org.cuttle.rdma.queue;

import java.io.IOException;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.verbs.Verbs;

/**
 * Keeps a slab's buffers posted for a group of links, each known by its slot. Only its worker may
 * use it.
 */
public interface Receives {
  /** Returns how many links the buffers can serve at all. */
  int maxLinks();

  /** Returns how many they can serve with enough left over for the busy ones. */
  int comfortableLinks();

  /** Returns where a new link's credits come from. */
  CreditPool creditsForNewLink();

  Verbs.QueuePair createQueuePair(int slot, Verbs.Id id, Verbs.CompletionQueue completions)
      throws IOException;

  /** The link's queue pair is in error, so nothing more is posted for it. */
  void onFailed(int slot);

  /** Returns whether a failed link is known to have no buffer outstanding. */
  boolean isFlushed(int slot);

  /**
   * Takes back a completed buffer, which keeps its bytes until the next call. Returns its number in
   * the trace.
   */
  long onCompleted(long address, boolean succeeded) throws IOException;

  /** Posts the buffers that have been taken back. */
  void repost() throws IOException;

  /** Returns whether {@link #review} has work to do. */
  boolean isContended();

  /** Shares the credits out afresh. {@code caughtUp} says that no completion is waiting. */
  void review(boolean caughtUp) throws IOException;

  /** Every queue pair must have been destroyed. */
  void destroy();
}
