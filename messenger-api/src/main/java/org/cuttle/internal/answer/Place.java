package org.cuttle.internal.answer;

import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.Holder;
import org.cuttle.internal.budget.Holding;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.buffer.Allocator;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Seniority;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.stream.Expected;
import org.jspecify.annotations.Nullable;

/**
 * The memory at this end for one call's next message, which the peer has announced with an OFFER or
 * an ASK (see {@link Offers}). A place starts with no memory. It waits in every tier of the ledger
 * that the message qualifies for, keeps the first grant that it gets, and withdraws its other
 * claims. Only the connection's worker may use it, except where a method says otherwise.
 */
final class Place extends Seniority.Candidate implements Expected.Offer {
  /**
   * The memory for the objects that represent a received message. It is claimed separately, because
   * the credit of a small message may be too little to cover them.
   */
  private static final int HANDLE_BYTES = 1024;

  /** The bytes by which a signal advances its circuit's position. */
  private static final int SIGNAL_BYTES = Bundle.PREFIX_BYTES + 2 * Long.BYTES;

  /** The uses under which a place may claim memory, in the order in which they are tried. */
  private static final List<Use> USES =
      List.of(Use.PASSING, Use.REPLIES, Use.AWAITED, Use.OLDEST, Use.OVERDUE, Use.SOLE);

  final long key;
  final Expected expected;

  private final MemoryLimit ledger;
  private final Seniority seniority;
  private final Holder peer;
  private final int requestCircuit;
  private final Consumer<Place> onChanged;
  private final AtomicBoolean isChanged = new AtomicBoolean();
  private final Map<Use, Account> claims = new EnumMap<>(Use.class);

  private volatile int bytes;
  private volatile @Nullable Account granted;

  /** Whether the message will not be kept, so that it needs this memory only on its way. */
  private boolean isPassing;

  /**
   * Makes a place that has no memory yet. It calls {@code onChanged}, on any thread, when {@link
   * #claim(boolean)} should be called again.
   */
  Place(
      MemoryLimit ledger,
      Seniority seniority,
      Holder peer,
      long key,
      Expected expected,
      int requestCircuit,
      int bytes,
      Consumer<Place> onChanged) {
    this.ledger = ledger;
    this.seniority = seniority;
    this.peer = peer;
    this.key = key;
    this.expected = expected;
    this.requestCircuit = requestCircuit;
    this.bytes = bytes;
    this.onChanged = onChanged;
  }

  int bytes() {
    return bytes;
  }

  boolean isGranted() {
    return granted != null;
  }

  /**
   * Returns whether this place has been granted enough memory for a message of that size. If so, it
   * becomes the place for that message.
   */
  boolean tryTakeOver(int messageBytes) {
    boolean fits = isGranted() && messageBytes <= bytes;
    if (fits) {
      bytes = messageBytes;
    }
    return fits;
  }

  /**
   * Returns what the message counts against while it is kept, or null if that is its circuit's
   * window.
   */
  @Nullable Account accountToKeep() {
    return isPassing ? null : granted;
  }

  /**
   * Claims memory in the tiers that the message now qualifies for. Returns true once, when a claim
   * has been granted.
   *
   * @param isQueued whether the peer has the message in its queue, so that it is sure to come
   */
  boolean claim(boolean isQueued) {
    if (isGranted()) {
      return false;
    }
    isPassing |= willNotBeKept(isQueued);
    for (int i = 0; i < USES.size() && !isGranted(); i++) {
      claim(USES.get(i), isQueued);
    }
    return isGranted();
  }

  /** Stops waiting. Memory that the message holds comes back when the message is released. */
  void close() {
    dropClaims();
    Account held = granted;
    if (held != null) {
      held.close();
    }
  }

  /** Any thread may call it. */
  @Override
  public void onChanged() {
    if (!isChanged.getAndSet(true)) {
      onChanged.accept(this);
    }
  }

  /**
   * Lets the next change call {@code onChanged} again. Until then, further changes are not
   * reported.
   */
  void rearm() {
    isChanged.set(false);
  }

  /** Any thread may call it. */
  @Override
  public String describeWait() {
    return isGranted()
        ? "%d bytes have a place here, and the peer has yet to send them".formatted(bytes)
        : "%d bytes that the peer has offered wait for memory here".formatted(bytes);
  }

  @Override
  public String describeHolders() {
    return ledger.toString();
  }

  /**
   * Returns whether the message needs the ledger's memory only while it arrives. That is so for a
   * reply that lands in the caller's memory, or is small enough to be copied to the heap. It is
   * also so for a stream's FINISH, which must get through even though the reader keeps the stream's
   * earlier messages until the FINISH has come.
   */
  private boolean willNotBeKept(boolean isQueued) {
    return expected instanceof PendingCall request
        ? !request.keepsReply() || (isQueued && bytes <= Bundle.MAX_MESSAGE_BYTES)
        : isQueued && bytes <= SIGNAL_BYTES && expected.reader() != null;
  }

  private void claim(Use use, boolean isQueued) {
    Object reader = expected.reader();
    boolean qualifies =
        switch (use) {
          case PASSING -> isPassing;
          case AWAITED, SOLE -> reader != null;
          case OLDEST -> isOldest;
          case OVERDUE -> isOverdue;
          default -> true;
        };
    Account claim = claims.get(use);
    if (claim == null && qualifies) {
      claim =
          new Account(holdingFor(use), 0, this::onChanged)
              .rank(order, use == Use.SOLE ? reader : null);
      // Only a message that the peer has queued may take memory beyond the limit. Any other comes
      // only when the peer has found memory too, so the limit could stay exceeded for a long time.
      if (isQueued && (use == Use.PASSING || use == Use.AWAITED)) {
        claim.allowOverdraft();
      }
      claims.put(use, claim);
    }

    // Data that a device may write lands in whole pages, which can be more than its credit costs.
    int blockBytes = bytes > Bundle.MAX_MESSAGE_BYTES ? Allocator.mostFor(bytes) : 0;
    long cost = Math.max(ReceiveWindow.costOf(bytes), blockBytes) + HANDLE_BYTES;
    if (claim != null
        && !claim.isWaiting()
        && (claim.grantedBytes() > 0 || claim.fund(0, cost, 0, true))) {
      granted = claims.remove(use);
      dropClaims();
    } else if (use == Use.REPLIES && expected instanceof PendingCall) {
      seniority.add(this, Circuits.depthOf(requestCircuit));
    }
  }

  /**
   * Returns the holding that pays for the message. A reply is what this messenger asked for, so no
   * peer is charged with it. A stream's message is charged to its peer, except in the tier for a
   * sole reader.
   */
  private Holding holdingFor(Use use) {
    boolean isOwn = expected instanceof PendingCall || use == Use.SOLE;
    int depth = use == Use.REPLIES || use == Use.PASSING ? 0 : Circuits.depthOf(requestCircuit);
    return ledger.holdingOf(
        isOwn ? ledger.self() : peer, use, depth, Circuits.priority(requestCircuit));
  }

  private void dropClaims() {
    seniority.remove(this, Circuits.depthOf(requestCircuit));
    // The claims that are still waiting are closed first, so that none of them is granted the
    // memory that another gives back.
    claims.values().stream()
        .sorted(Comparator.comparingLong(Account::grantedBytes))
        .forEach(Account::close);
    claims.clear();
  }
}
