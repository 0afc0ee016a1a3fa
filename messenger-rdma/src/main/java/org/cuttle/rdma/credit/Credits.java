package org.cuttle.rdma.credit;

import java.net.ProtocolException;
import org.cuttle.rdma.wire.ImmediateData;

/**
 * One link's credits, in both directions. A credit is the right to fill one receive buffer. It does
 * no I/O: it reads and makes {@link ImmediateData}. Only its worker may use it.
 *
 * <p>Each end starts with one data credit and one control credit. The control credit is spent only
 * to grant, and any send gives it back. So a peer that has used up a grant has also returned the
 * means of the next one, and two full peers cannot wait for each other. Control sends need no
 * answer of their own, so they cannot echo for ever.
 */
public final class Credits {
  public static final int NOTHING_TO_SAY = 0;

  private final CreditPool pool;
  private final Runnable wake;

  // What this end may send.
  private int available = 1;
  private boolean controlAvailable = true;
  private boolean starved;
  private boolean recalled;

  // What the peer may send.
  private int granted = 1;
  private boolean peerSpentControl;
  private boolean recallWanted;

  /** How many data credits the peer is topped up to. The pool sets it. */
  int allowance = 1;

  /** Whether the peer has sent data since the pool last looked. */
  boolean active;

  /**
   * Starts with the two credits that are reserved for each link. {@code wake} asks the link to call
   * {@link #nextControl} soon.
   */
  Credits(CreditPool pool, Runnable wake) {
    this.pool = pool;
    this.wake = wake;
  }

  public int available() {
    return available;
  }

  /** Returns the data credits that the peer holds beyond its floor. */
  int extras() {
    return Math.max(0, granted - 1);
  }

  public void onStarved() {
    starved = true;
  }

  void recallExcess() {
    if (granted > allowance) {
      recallWanted = true;
      wake.run();
    }
  }

  /**
   * Takes a received send's immediate data. Nothing may be sent until its buffer is posted again,
   * since any send may grant that buffer.
   */
  public void onReceive(int immediate, boolean hasData) throws ProtocolException {
    boolean control = ImmediateData.has(immediate, ImmediateData.CONTROL);
    int returned =
        ImmediateData.has(immediate, ImmediateData.RETURN) ? ImmediateData.count(immediate) : 0;
    int spent = (control ? 0 : 1) + returned;
    int gained = ImmediateData.count(immediate) - returned;
    if (spent > granted || (control && (peerSpentControl || hasData))) {
      throw new ProtocolException("it sent more than its RDMA credits allow");
    }
    if (available + gained > ImmediateData.MAX_COUNT) {
      throw new ProtocolException("it granted more RDMA credits than there can be");
    }
    setGranted(granted - spent);
    available += gained;
    peerSpentControl |= control;
    controlAvailable |= ImmediateData.has(immediate, ImmediateData.CONTROL_BACK);
    recalled |= ImmediateData.has(immediate, ImmediateData.RECALL);
    active |= hasData;
    if (ImmediateData.has(immediate, ImmediateData.WANTS_MORE)) {
      pool.onWantsMore(this);
    }
  }

  /** Spends a data credit. {@code more} says that further data is waiting behind this send. */
  public int spendForData(boolean more) {
    assert available > 0 : "a send with no credit";
    available--;
    boolean wantsMore = starved || (more && available == 0);
    int immediate =
        grant()
            | (wantsMore ? ImmediateData.WANTS_MORE : 0)
            | (recallWanted ? ImmediateData.RECALL : 0);
    starved = false;
    recallWanted = false;
    return immediate;
  }

  /** Returns the immediate data of an empty send that is due now, or {@link #NOTHING_TO_SAY}. */
  public int nextControl() {
    boolean mustReturn = recalled && available > 1;
    recalled = false;
    if (mustReturn) {
      int returned = available - 1;
      available = 0;
      return ImmediateData.RETURN | ImmediateData.ofCount(returned) | controlBack();
    }
    if (recallWanted && available > 0) {
      return spendForData(false);
    }
    boolean low = granted <= allowance / 2;
    if (low && controlAvailable && grantable() > 0) {
      controlAvailable = false;
      return ImmediateData.CONTROL | grant();
    }
    return NOTHING_TO_SAY;
  }

  /** The queue pair is gone, so the peer can spend nothing. */
  void forfeit() {
    setGranted(0);
  }

  private int grant() {
    int count = grantable();
    setGranted(granted + count);
    return ImmediateData.ofCount(count) | controlBack();
  }

  private int grantable() {
    return Math.max(0, Math.min(allowance - granted, pool.grantable() + (granted == 0 ? 1 : 0)));
  }

  private int controlBack() {
    int flag = peerSpentControl ? ImmediateData.CONTROL_BACK : 0;
    peerSpentControl = false;
    return flag;
  }

  private void setGranted(int count) {
    assert count >= 0;
    int before = extras();
    granted = count;
    pool.onExtrasGranted(extras() - before);
  }
}
