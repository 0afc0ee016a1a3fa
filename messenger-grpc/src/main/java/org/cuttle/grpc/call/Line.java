package org.cuttle.grpc.call;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/**
 * The queue of calls whose request or reply is waiting for room on one connection, in order of
 * arrival. Any thread may call it.
 */
final class Line {
  /**
   * Each of these is offered at every retry, since Cuttle fails a request whose reply is not given
   * again.
   */
  private final SequencedSet<Outbound> pushedBack = new LinkedHashSet<>();

  private final SequencedSet<Outbound> untried = new LinkedHashSet<>();
  private final SerialTask retries = new SerialTask(this::offerAll);
  private volatile boolean empty = true;

  Line() {
    retries.start();
  }

  boolean isEmpty() {
    return empty;
  }

  void add(Outbound call, boolean wasPushedBack) {
    boolean awaitsRoom;
    synchronized (this) {
      awaitsRoom = !wasPushedBack && !pushedBack.isEmpty();
      (wasPushedBack ? pushedBack : untried).add(call);
      empty = false;
    }
    if (!awaitsRoom) {
      retry(); // Room may have been announced before the call was here.
    }
  }

  void remove(Outbound call) {
    boolean heldOthersUp;
    synchronized (this) {
      heldOthersUp = !untried.remove(call) && pushedBack.remove(call);
    }
    if (heldOthersUp) {
      retry();
    }
  }

  void retry() {
    retries.signal();
  }

  private void offerAll() {
    List<Outbound> again;
    synchronized (this) {
      again = List.copyOf(pushedBack);
    }
    again.forEach(this::offer);
    for (Outbound next; (next = nextUntried()) != null; ) {
      offer(next);
    }
  }

  private void offer(Outbound call) {
    if (call.offer()) {
      synchronized (this) {
        pushedBack.remove(call);
      }
    }
  }

  /** The call counts as pushed back until its offer has succeeded. */
  private synchronized @Nullable Outbound nextUntried() {
    empty = pushedBack.isEmpty() && untried.isEmpty();
    if (empty || !pushedBack.isEmpty()) {
      return null;
    }
    pushedBack.add(untried.removeFirst());
    return pushedBack.getFirst();
  }
}
