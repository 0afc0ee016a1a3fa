package org.cuttle.rdma;

import java.net.ProtocolException;

/**
 * One link's credits, in both directions. A credit is the right to fill one receive buffer. It does
 * no I/O: it reads and makes {@link Stamp}s. Owned by its worker.
 *
 * <p>Each end starts with one data credit and one control credit. The control credit is spent only
 * to grant, and any send gives it back. So a peer that has used up a grant has also returned the
 * means of the next one, and two full peers cannot wait for each other. Control sends need no
 * answer of their own, so they cannot echo for ever.
 */
final class Credits {
  static final int NOTHING_TO_SAY = 0;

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

  /** Makes a link's floor. {@code wake} asks the link to call {@link #stampControl} soon. */
  Credits(CreditPool pool, Runnable wake) {
    this.pool = pool;
    this.wake = wake;
  }

  int available() {
    return available;
  }

  /** Returns the data credits that the peer holds beyond its floor. */
  int borrowed() {
    return Math.max(0, granted - 1);
  }

  void onStarved() {
    starved = true;
  }

  void recallExcess() {
    if (granted > allowance) {
      recallWanted = true;
      wake.run();
    }
  }

  /** Takes a received stamp. No stamp may be made until that buffer has been posted again. */
  void onReceive(int stamp, boolean hasData) throws ProtocolException {
    boolean control = Stamp.has(stamp, Stamp.CONTROL);
    int returned = Stamp.has(stamp, Stamp.RETURN) ? Stamp.count(stamp) : 0;
    int spent = (control ? 0 : 1) + returned;
    int gained = Stamp.count(stamp) - returned;
    if (spent > granted || (control && (peerSpentControl || hasData))) {
      throw new ProtocolException("it sent more than its RDMA credits allow");
    }
    if (available + gained > Stamp.MAX_COUNT) {
      throw new ProtocolException("it granted more RDMA credits than there can be");
    }
    setGranted(granted - spent);
    available += gained;
    peerSpentControl |= control;
    controlAvailable |= Stamp.has(stamp, Stamp.CONTROL_BACK);
    recalled |= Stamp.has(stamp, Stamp.RECALL);
    active |= hasData;
    if (Stamp.has(stamp, Stamp.WANTS_MORE)) {
      pool.onWantsMore(this);
    }
  }

  /** Spends a data credit. {@code more} says that further data is waiting behind this send. */
  int stampData(boolean more) {
    available--;
    boolean wantsMore = starved || (more && available == 0);
    int stamp = grant() | (wantsMore ? Stamp.WANTS_MORE : 0) | (recallWanted ? Stamp.RECALL : 0);
    starved = false;
    recallWanted = false;
    return stamp;
  }

  /** Returns the stamp of an empty send that is due now, or {@link #NOTHING_TO_SAY}. */
  int stampControl() {
    boolean mustReturn = recalled && available > 1;
    recalled = false;
    if (mustReturn) {
      int returned = available - 1;
      available = 0;
      return Stamp.RETURN | Stamp.ofCount(returned) | controlBack();
    }
    if (recallWanted && available > 0) {
      return stampData(false);
    }
    boolean low = granted <= allowance / 2;
    if (low && controlAvailable && grantable() > 0) {
      controlAvailable = false;
      return Stamp.CONTROL | grant();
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
    return Stamp.ofCount(count) | controlBack();
  }

  private int grantable() {
    return Math.max(0, Math.min(allowance - granted, pool.lendable() + (granted == 0 ? 1 : 0)));
  }

  private int controlBack() {
    int flag = peerSpentControl ? Stamp.CONTROL_BACK : 0;
    peerSpentControl = false;
    return flag;
  }

  private void setGranted(int count) {
    int before = borrowed();
    granted = count;
    pool.onLent(borrowed() - before);
  }
}
