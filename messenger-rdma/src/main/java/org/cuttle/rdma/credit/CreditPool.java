package org.cuttle.rdma.credit;

import java.util.ArrayList;
import java.util.List;
import org.cuttle.rdma.wire.ImmediateData;
import org.jspecify.annotations.Nullable;

/**
 * Divides one receive queue's buffers among its links, as credits. A credit is a peer's right to
 * fill one buffer. Two buffers are reserved for each link, and are called its <i>floor</i>. The
 * other buffers are <i>extra</i> credits, which are granted in equal parts to the links that ask
 * for more, and recalled from links that go idle. The credits outstanding never exceed the buffers
 * posted. Only its worker may use it.
 */
public final class CreditPool {
  public static final int FLOOR = 2;

  /**
   * This many floors are never granted as extra credits, so that a new link need not wait for
   * credits to be recalled from a peer that may be frozen.
   */
  private static final int SPARE_FLOORS = 4;

  private final List<Credits> extraHolders = new ArrayList<>();
  private final int spareFloors;
  private int buffers;
  private int links;
  private int waitingLinks;
  private int extrasGranted;

  public CreditPool(int buffers) {
    this(buffers, SPARE_FLOORS);
  }

  private CreditPool(int buffers, int spareFloors) {
    this.buffers = buffers;
    this.spareFloors = spareFloors;
  }

  /** Returns the pool of a receive queue that only one link uses. */
  public static CreditPool forOneLink(int buffers) {
    return new CreditPool(buffers, 0);
  }

  public int maxLinks() {
    return buffers / FLOOR;
  }

  /** Returns the buffers that may be granted as extra credits. */
  int spare() {
    return Math.max(0, buffers - FLOOR * (links + waitingLinks + spareFloors));
  }

  int grantable() {
    return Math.max(0, spare() - extrasGranted);
  }

  /** Promises a new link its floor, or returns false if that can never be met. */
  public boolean enlist() {
    if (links + waitingLinks >= maxLinks()) {
      return false;
    }
    waitingLinks++;
    distribute();
    return true;
  }

  /** Returns an enlisted link's floor, or null while that is still being recalled. */
  public @Nullable Credits admit(Runnable wake) {
    if (FLOOR * (links + 1) + extrasGranted > buffers) {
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
      extraHolders.remove(credits);
      links--;
    }
    distribute();
  }

  public void setBuffers(int buffers) {
    if (buffers != this.buffers) {
      this.buffers = buffers;
      distribute();
    }
  }

  /** Returns whether anyone could use credits that another holds. */
  public boolean isContended() {
    return extraHolders.size() > 1 || waitingLinks > 0 || extrasGranted > spare();
  }

  /**
   * Called at intervals while the pool is contended. Links whose peers have sent no data since the
   * last call lose their extra credits, and the busy links divide them.
   */
  public void review() {
    for (int i = extraHolders.size() - 1; i >= 0; i--) {
      Credits credits = extraHolders.get(i);
      if (!credits.active && credits.extras() == 0) {
        credits.allowance = 1;
        extraHolders.remove(i);
      }
    }
    int busy = 0;
    for (int i = 0; i < extraHolders.size(); i++) {
      busy += extraHolders.get(i).active ? 1 : 0;
    }
    for (int i = 0; i < extraHolders.size(); i++) {
      Credits credits = extraHolders.get(i);
      allow(credits, credits.active ? spare() / busy : 0);
      credits.active = false;
    }
  }

  void onExtrasGranted(int change) {
    extrasGranted += change;
    assert extrasGranted >= 0;
  }

  void onWantsMore(Credits credits) {
    if (credits.allowance == 1 && spare() > extraHolders.size()) {
      if (!extraHolders.contains(credits)) {
        extraHolders.add(credits);
      }
      distribute();
    }
  }

  private void distribute() {
    for (int i = 0; i < extraHolders.size(); i++) {
      allow(extraHolders.get(i), spare() / extraHolders.size());
    }
  }

  private static void allow(Credits credits, int portion) {
    credits.allowance = Math.min(1 + portion, ImmediateData.MAX_COUNT);
    credits.recallExcess();
  }
}
