package org.cuttle.rdma;

import java.util.ArrayDeque;
import org.cuttle.memory.Cluster;
import org.jspecify.annotations.Nullable;

/**
 * The queue of one worker's links that are waiting for a free chunk of the send Cluster. They are
 * served round robin. Only that worker may use it.
 */
final class ChunkWaiters {
  private final ArrayDeque<RdmaLink> waiting = new ArrayDeque<>();
  private @Nullable RdmaLink hasTurn;

  boolean isEmpty() {
    return waiting.isEmpty();
  }

  boolean mayTake(RdmaLink link) {
    return waiting.isEmpty() || hasTurn == link;
  }

  void add(RdmaLink link) {
    if (!link.awaitingChunks) {
      link.awaitingChunks = true;
      waiting.add(link);
    }
  }

  /** Gives each link a turn while there are chunks, and returns how many had one. */
  int serve(Cluster chunks) {
    int served = 0;
    for (int left = waiting.size(); left > 0 && chunks.available() > 0; left--) {
      RdmaLink link = waiting.remove();
      link.awaitingChunks = false;
      hasTurn = link;
      link.onChunksFree();
      hasTurn = null;
      served++;
    }
    return served;
  }
}
