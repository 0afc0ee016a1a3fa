package org.cuttle.rdma.queue;

import java.io.IOException;
import org.cuttle.rdma.credit.CreditPool;
import org.cuttle.rdma.verbs.Verbs;

/**
 * Keeps a slab's receive buffers posted to the device for a group of links. A link is identified by
 * its <i>slot</i>, which is its index in the group. Only its worker may use it.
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

  /**
   * Divides the credits among the links afresh. {@code caughtUp} says that no completion is
   * waiting.
   */
  void review(boolean caughtUp) throws IOException;

  /** Every queue pair must have been destroyed. */
  void destroy();
}
