package org.cuttle.internal.answer;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.cuttle.internal.budget.QueueAccount;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.stream.StreamEnd;
import org.cuttle.internal.worker.Handling;
import org.jspecify.annotations.Nullable;

/**
 * One of the peer's requests, from its dispatch until it ends. Its message, its replier and its
 * stream all refer to this one object, so they always agree: the call ends once, by an answer or by
 * a cancel. {@link ServedCalls} changes the call's state, except that the fast path ends it through
 * {@link #onAnsweredInPlace}. Once other threads can find the call, each change of state but {@link
 * #tryClaim} is made under the lock of {@link ServedCalls}.
 */
public final class ServedCall implements Handling.Request {
  enum State {
    OPEN,
    /** One thread is ending it: with a cancel, or with an answer that may yet be pushed back. */
    CLAIMED,
    ANSWERED,
    CANCELLED
  }

  private static final VarHandle STATE = findState();

  /** Which of its connection's sessions it came on. */
  public int epoch;

  /** The circuit that the request came on. */
  public int requestCircuit;

  /** The circuit for the call's answer. */
  public int circuit;

  public int type;
  public long requestId;
  long deadlineNanos;

  /** Once other threads can find the call, the state leaves OPEN only through {@link #tryClaim}. */
  State state = State.OPEN;

  /**
   * Whether other threads can find the call. Until then it is known only to the handler that is
   * running on the worker, and so needs no lock.
   */
  boolean isCrossThread;

  /**
   * Whether something may refer to this object after the handler has returned. If not, the object
   * is used again for the next request.
   */
  boolean escaped;

  /** Whether it can be answered without its message: through a replier, or its stream. */
  boolean detached;

  /** Whether it is among the detached calls that maxPendingRequests limits. */
  boolean counted;

  /** Whether the last reply that was given through its message was pushed back. */
  boolean pushedBack;

  /**
   * Why it was cancelled. While an answer is being offered, that takes effect only if the answer
   * fails.
   */
  @Nullable Exception cancelCause;

  @Nullable List<Runnable> listeners;
  public @Nullable StreamEnd streamEnd;

  /** What the memory of {@link #streamEnd} counts against. */
  @Nullable QueueAccount streamAccount;

  /** Makes it stand for a request. It must be new, or {@link #isReusable}. */
  public ServedCall of(MessageDescriptor request, int epoch) {
    this.epoch = epoch;
    requestCircuit = request.circuit;
    circuit = Circuits.repliesTo(request.circuit);
    type = request.type;
    requestId = request.requestId;
    deadlineNanos = request.replyDeadlineNanos;
    // Storing a reference costs a GC barrier, and a cancel is rare.
    if (cancelCause != null) {
      cancelCause = null;
    }
    state = State.OPEN;
    isCrossThread = false;
    pushedBack = false;
    return this;
  }

  /**
   * Returns whether the call was open, in which case this thread now decides how it ends. It takes
   * no lock.
   */
  boolean tryClaim() {
    if (isCrossThread) {
      return STATE.compareAndSet(this, State.OPEN, State.CLAIMED);
    }
    boolean wasOpen = state == State.OPEN;
    if (wasOpen) {
      state = State.CLAIMED;
    }
    return wasOpen;
  }

  /** Returns whether it is open, and known only to the handler that is running on the worker. */
  public boolean isOpenInPlace() {
    return !isCrossThread && state == State.OPEN;
  }

  /** Ends a call that {@link #isOpenInPlace}, whose reply has been queued. */
  public void onAnsweredInPlace() {
    state = State.ANSWERED;
  }

  public boolean isReusable() {
    return !escaped && (!isCrossThread || hasEnded());
  }

  /** Any thread may ask, with no lock. */
  @Override
  public boolean isAnswered() {
    return (State) STATE.getAcquire(this) == State.ANSWERED;
  }

  /** Any thread may ask, with no lock. */
  boolean hasEnded() {
    State now = (State) STATE.getAcquire(this);
    return now == State.ANSWERED || now == State.CANCELLED;
  }

  /**
   * Makes the final state visible to other threads. Call it after every other change that ending
   * the call makes.
   */
  void endAs(State outcome) {
    STATE.setRelease(this, outcome);
  }

  private static VarHandle findState() {
    try {
      return MethodHandles.lookup().findVarHandle(ServedCall.class, "state", State.class);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("ServedCall has no field for its state", e);
    }
  }
}
