package org.cuttle.rdma.transfer;

import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.function.Supplier;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.jspecify.annotations.Nullable;

/**
 * The transfers that are under way in one direction of a link. They can be looked up by id, and
 * listed in the order in which they began. The table allocates no entries until the first transfer.
 * Only its worker may use it.
 */
final class TransferTable<T extends Transfer> {
  private static final int MASK = RendezvousMessage.MAX_TRANSFERS - 1;

  private final Supplier<T> factory;
  private final ArrayList<T> inOrder = new ArrayList<>();
  private final ArrayList<T> spare = new ArrayList<>();
  private final ArrayList<@Nullable T> byId = new ArrayList<>();

  TransferTable(Supplier<T> factory) {
    this.factory = factory;
  }

  int size() {
    return inOrder.size();
  }

  T get(int index) {
    return inOrder.get(index);
  }

  boolean isFree(int id) {
    return at(id) == null;
  }

  /** Returns the transfer that a notice speaks of. */
  T find(RendezvousMessage notice) throws ProtocolException {
    T found = at(notice.id);
    if (found == null || found.id != notice.id) {
      throw notice.outOfPlace();
    }
    return found;
  }

  T add(int id, int length) {
    assert isFree(id);
    while (byId.size() <= (id & MASK)) {
      byId.add(null);
    }
    T transfer = spare.isEmpty() ? factory.get() : spare.removeLast();
    transfer.id = id;
    transfer.length = length;
    inOrder.add(transfer);
    byId.set(id & MASK, transfer);
    return transfer;
  }

  /** The peer will say no more about it, and may use its id again. */
  void finish(T transfer) {
    byId.set(transfer.id & MASK, null);
  }

  /** Releases the transfers that have finished, and returns how many. */
  int sweep() {
    int kept = 0;
    for (int i = 0; i < inOrder.size(); i++) {
      T transfer = inOrder.get(i);
      if (at(transfer.id) == transfer) {
        inOrder.set(kept++, transfer);
      } else {
        transfer.release();
        spare.add(transfer);
      }
    }
    int swept = inOrder.size() - kept;
    while (inOrder.size() > kept) {
      inOrder.removeLast();
    }
    return swept;
  }

  /** The queue pair has been destroyed. */
  void releaseAll() {
    byId.clear();
    sweep();
  }

  private @Nullable T at(int id) {
    return (id & MASK) < byId.size() ? byId.get(id & MASK) : null;
  }
}
