package org.cuttle.rdma.transfer;

import java.io.IOException;
import java.net.ProtocolException;
import org.cuttle.rdma.queue.Operation;
import org.cuttle.rdma.queue.WorkQueue;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.RendezvousMessage;

/**
 * A type 2 memory window: a key with which one peer's device can read or write one range of
 * registered memory, until the key is invalidated. The range is one transfer's bytes, or one
 * published region. In this package, to <i>open</i> a memory window is to bind it, and to
 * <i>shut</i> it is to invalidate its key. Only its worker may use it.
 */
final class MemoryWindow {
  private enum State {
    SHUT,
    OPEN,
    SHUTTING,
    /**
     * The peer shut it before the device had finished with the binding, which it may thus run
     * again.
     */
    SUSPECT
  }

  private final Verbs.MemoryWindow memoryWindow;
  private State state = State.SHUT;
  private int key;

  /** The request that announced it, and later the one that shuts it. */
  private int fence;

  MemoryWindow(Verbs.MemoryWindow memoryWindow) {
    this.memoryWindow = memoryWindow;
    this.key = memoryWindow.firstKey();
  }

  /**
   * Binds it over a transfer's bytes, with a new key, and tells the peer by an OFFER or a GRANT.
   */
  void open(WorkQueue queue, Transfer transfer, int kind) {
    int access =
        kind == RendezvousMessage.OFFER ? Abi.IBV_ACCESS_REMOTE_READ : Abi.IBV_ACCESS_REMOTE_WRITE;
    bind(queue, transfer.registration(), transfer.address, transfer.length, access);
    queue.addNotice(kind, transfer.id, transfer.length, transfer.address, key);
    fence = queue.signal();
  }

  /** Binds it over some registered bytes, and returns its new key. Later sends find it bound. */
  int bind(WorkQueue queue, Verbs.Region region, long address, long length, int access) {
    assert state == State.SHUT;
    key = (key & ~0xFF) | ((key + 1) & 0xFF);
    queue.begin(Operation.BIND).setBinding(memoryWindow, key, region, address, length, access);
    state = State.OPEN;
    return key;
  }

  /** The peer has finished with it, and may have shut it by the same notice. */
  void onPeerFinished(WorkQueue queue, RendezvousMessage notice) throws ProtocolException {
    memoryWindow.noteKey(key);
    if (notice.invalidated) {
      if (notice.invalidatedKey != key) {
        throw new ProtocolException("it shut the memory window of another transfer");
      }
      state = queue.ring.hasCompleted(fence) ? State.SHUT : State.SUSPECT;
    }
  }

  /** Takes the next step to shut it. Returns whether it may be given back to its pool. */
  boolean shut(WorkQueue queue) throws IOException {
    if (state == State.OPEN && queue.makeRoom()) {
      queue.begin(Operation.INVALIDATE).setInvalidatedKey(key);
      fence = queue.signal();
      state = State.SHUTTING;
    } else if (state == State.SHUTTING && queue.ring.hasCompleted(fence)) {
      state = State.SHUT;
    }
    return state == State.SHUT || state == State.SUSPECT;
  }

  boolean isReusable() {
    return state == State.SHUT;
  }

  /** Ends all access through it, at once and for good. */
  void destroy() {
    memoryWindow.destroy();
  }
}
