package org.cuttle.rdma.credit;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.rdma.wire.ImmediateData;
import org.jspecify.annotations.Nullable;

/**
 * Shares one receive queue's buffers among its links. Two are reserved for each link, which is its
 * <i>floor</i>. The rest are lent in equal shares to those that ask, and recalled from those that
 * go idle. The credits outstanding never exceed the buffers posted. Only its worker may use it.
 */
public final class CreditPool {
  public static final int FLOOR = 2;

  /** Never lent, so that a new link need not wait for a borrower that may be frozen. */
  private static final int UNLENT_FLOORS = 4;

  private final List<Credits> borrowers = new ArrayList<>();
  private final int unlentFloors;
  private int buffers;
  private int links;
  private int waitingLinks;
  private int lent;

  public CreditPool(int buffers) {
    this(buffers, UNLENT_FLOORS);
  }

  private CreditPool(int buffers, int unlentFloors) {
    this.buffers = buffers;
    this.unlentFloors = unlentFloors;
  }

  /** Returns the pool of a receive queue that only one link uses. */
  public static CreditPool forOneLink(int buffers) {
    return new CreditPool(buffers, 0);
  }

  public int maxLinks() {
    return buffers / FLOOR;
  }

  /** Returns the buffers that may be lent. */
  int spare() {
    return Math.max(0, buffers - FLOOR * (links + waitingLinks + unlentFloors));
  }

  int lendable() {
    return Math.max(0, spare() - lent);
  }

  /** Promises a new link its floor, or returns false if that can never be met. */
  public boolean enlist() {
    if (links + waitingLinks >= maxLinks()) {
      return false;
    }
    waitingLinks++;
    share();
    return true;
  }

  /** Returns an enlisted link's floor, or null while that is still being recalled. */
  public @Nullable Credits admit(Runnable wake) {
    if (FLOOR * (links + 1) + lent > buffers) {
      return null;
    }
    waitingLinks--;
    links++;
    return new Credits(this, wake);
  }

  /** Takes back a link's floor, or the promise of one. */
  public void leave(@Nullable Credits credits) {
    if (credits == null) {
      waitingLinks--;
    } else {
      credits.forfeit();
      borrowers.remove(credits);
      links--;
    }
    share();
  }

  public void setBuffers(int buffers) {
    if (buffers != this.buffers) {
      this.buffers = buffers;
      share();
    }
  }

  /** Returns whether anyone could use credits that another holds. */
  public boolean isContended() {
    return borrowers.size() > 1 || waitingLinks > 0 || lent > spare();
  }

  /** Called at intervals while contended: those that have sent nothing stop being borrowers. */
  public void review() {
    for (int i = borrowers.size() - 1; i >= 0; i--) {
      Credits credits = borrowers.get(i);
      if (!credits.active && credits.borrowed() == 0) {
        credits.allowance = 1;
        borrowers.remove(i);
      }
    }
    int busy = 0;
    for (int i = 0; i < borrowers.size(); i++) {
      busy += borrowers.get(i).active ? 1 : 0;
    }
    for (int i = 0; i < borrowers.size(); i++) {
      Credits credits = borrowers.get(i);
      allow(credits, credits.active ? spare() / busy : 0);
      credits.active = false;
    }
  }

  void onLent(int change) {
    lent += change;
    assert lent >= 0;
  }

  void onWantsMore(Credits credits) {
    if (credits.allowance == 1 && spare() > borrowers.size()) {
      if (!borrowers.contains(credits)) {
        borrowers.add(credits);
      }
      share();
    }
  }

  private void share() {
    for (int i = 0; i < borrowers.size(); i++) {
      allow(borrowers.get(i), spare() / borrowers.size());
    }
  }

  private static void allow(Credits credits, int share) {
    credits.allowance = Math.min(1 + share, ImmediateData.MAX_COUNT);
    credits.recallExcess();
  }
}
