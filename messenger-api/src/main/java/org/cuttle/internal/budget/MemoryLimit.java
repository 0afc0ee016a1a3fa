package org.cuttle.internal.budget;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.Priority;
import org.cuttle.internal.buffer.Block;
import org.jspecify.annotations.Nullable;

/**
 * The <i>ledger</i>: it counts all the memory that a messenger holds for messages, and decides who
 * may have more. A messenger has one ledger. Any thread may call it.
 *
 * <p>A {@link Holder} is one peer's process, a {@link Tier} is one use of memory, and a {@link
 * Holding} is what one holder has in one tier. Memory is granted to an {@link Account}, which
 * belongs to one holding. The ledger sets nothing aside for anybody, and decides each grant by what
 * is free:
 *
 * <ol>
 *   <li>While memory is <i>plentiful</i> for a holder, that holder may take it. See {@link
 *       #plentifulBytes}.
 *   <li>After that only a <i>modest</i> holding may take more, which is one that holds little
 *       compared with what is free.
 *   <li>The <i>mark</i> is at four fifths of the limit, and the last fifth is the <i>headroom</i>.
 *       A tier may take headroom only while the headroom that it has already taken is small
 *       compared with what is free.
 * </ol>
 *
 * <p>For example, a limit of 1,000 MiB has 200 MiB of headroom. A tier whose {@link Tier#divisor}
 * is 2, and which alone takes headroom, stops at about 67 MiB, since that is half of the 133 MiB
 * that are then free.
 *
 * <p>So no tier can use up the limit, and a tier that has taken no headroom is served whatever the
 * other tiers hold. A tier thus waits only for its own holders to give memory back.
 * docs/internals/ledger.md shows why those holders finish.
 *
 * <p>When the limit is lowered so far that what is held exceeds the new mark, three more rules
 * apply:
 *
 * <ul>
 *   <li>All that each holding has at that moment becomes its <i>debt</i>. Memory that is given back
 *       to pay a debt does not let the tier take more headroom, so the total falls.
 *   <li>Until the total has fallen, up to a fifth of the new limit still counts as free. That
 *       memory is for newcomers, and for the calls that the holders with debts are waiting for.
 *   <li>Until memory has once been plentiful again, a tier that has taken no headroom is served as
 *       under the former limit. What was granted under the former limit may have left too little
 *       under the new one for one more large message, and all the other work may be waiting for
 *       that message.
 * </ul>
 */
public final class MemoryLimit {
  /** The limit must have room for at least this many messages of the largest size. */
  public static final int LEAST_MESSAGES = 4;

  /** A holding is modest while it holds no more than what is free, divided by this. */
  private static final int MODESTY = 32;

  /**
   * When the peers that have no link hold all that they may, a peer whose first dial is under way
   * can still queue the free memory divided by this number. The amount is enough for a burst of
   * small requests to a live peer, and small enough that hundreds of dead peers cannot fill the
   * limit with it.
   */
  private static final int PITTANCE = 1024;

  private static final int HOLDERS_NAMED = 5;

  private volatile long limitBytes;
  private volatile long markBytes;

  /**
   * What free memory is counted from. It is the limit, unless holders are draining down to that.
   */
  private volatile long ceilingBytes;

  /** The limit, or a higher one that it had when memory was last plentiful. */
  private volatile long formerLimitBytes;

  private final Runnable onShortage;
  private final Set<Integer> rulesOff;

  /** The tiers, in the order in which they are served, which is the deepest first. */
  private final List<Tier> tiers = new ArrayList<>();

  private final Map<Object, Holder> holders = new LinkedHashMap<>();

  /**
   * The holder of the memory that this messenger has asked for itself, such as for replies. No peer
   * is at fault if this holder has much.
   */
  private final Holder self = new Holder(this, "this messenger");

  private final Holding transports;

  /**
   * The bytes by which {@link #granted} overstates the memory in use, because several accounts
   * count the same block.
   */
  private volatile long duplicated;

  private volatile long granted;
  private volatile int waiters;
  private volatile boolean starving;
  private boolean shortageReported;

  /**
   * How many bytes a transport was last refused for want of free memory. The transport counts as
   * starving until that many could be granted.
   */
  private long refusedBytes;

  private long tickets;
  private long served;

  /**
   * Makes a ledger.
   *
   * @param onShortage runs, on any thread, when idle and stalled peers should give memory back
   * @param rulesOff the rules of flow control that are to be broken, to show that tests notice
   */
  public MemoryLimit(long limitBytes, Runnable onShortage, Set<Integer> rulesOff) {
    this.limitBytes = limitBytes;
    this.markBytes = markOf(limitBytes);
    this.ceilingBytes = limitBytes;
    this.formerLimitBytes = limitBytes;
    this.onShortage = onShortage;
    this.rulesOff = rulesOff;
    this.transports = holdingOf(new Holder(this, "transports"), Use.TRANSPORT, 0, Priority.NORMAL);
  }

  /**
   * Returns whether one of the rules that docs/concepts/flow-control.md numbers is in force. All
   * are, except in the simulations that show what goes wrong without one.
   */
  public boolean keepsRule(int rule) {
    return !rulesOff.contains(rule);
  }

  public Holder self() {
    return self;
  }

  /** Returns the holder for a peer's process. Each call must be matched by {@link #leave}. */
  public synchronized Holder join(Object process, String name) {
    Holder holder =
        holders.computeIfAbsent(keepsRule(3) ? process : this, key -> new Holder(key, name));
    holder.connections++;
    return holder;
  }

  public synchronized void leave(Holder holder) {
    holder.connections--;
    forgetIfUnused(holder);
  }

  public synchronized Holding holdingOf(Holder holder, Use use, int depth, Priority priority) {
    Tier tier = tierOf(use, depth, priority);
    for (Holding holding : holder.holdings) {
      if (holding.tier == tier) {
        return holding;
      }
    }
    holder.holdings.add(new Holding(this, holder, tier));
    return holder.holdings.getLast();
  }

  public long limitBytes() {
    return limitBytes;
  }

  public long usedBytes() {
    return Math.max(0, granted - duplicated);
  }

  public long freeBytes() {
    return ceilingBytes - usedBytes();
  }

  /** Returns the most that a tier which has taken no headroom can be granted. */
  long roomForOne() {
    return formerLimitBytes - usedBytes();
  }

  public synchronized void setLimit(long bytes) {
    boolean mustDrain = bytes < limitBytes && usedBytes() > markOf(bytes);
    limitBytes = bytes;
    markBytes = markOf(bytes);
    settleLimit();
    if (mustDrain || usedBytes() <= markBytes) {
      tiers.forEach(tier -> tier.headroomTaken = 0);
    }
    if (mustDrain) {
      Stream.concat(Stream.of(self), holders.values().stream())
          .flatMap(holder -> holder.holdings.stream())
          .forEach(holding -> holding.debt = holding.granted);
    }
    serveAll(null);
    if (isShort()) {
      onShortage.run();
    }
  }

  public boolean hasWaiters() {
    return waiters > 0;
  }

  /**
   * Returns whether somebody is <i>starving</i>: an account is waiting in a holding that holds
   * nothing, or a transport has been refused the memory for a link.
   */
  public synchronized boolean isStarving() {
    refusedBytes = mayGrantToTransport(refusedBytes) ? 0 : refusedBytes;
    return starving || refusedBytes > 0;
  }

  /** Returns whether memory is no longer plentiful for everybody. */
  public boolean isShort() {
    return hasWaiters() || 2 * usedBytes() > markBytes;
  }

  /** Returns how many waits have ended in a grant. */
  public synchronized long served() {
    return served;
  }

  /**
   * Lets the next shortage run {@code onShortage} again. Until then, further shortages are not
   * reported.
   */
  public synchronized void rearm() {
    shortageReported = false;
  }

  /**
   * Grants memory for a transport's buffers, or returns false. Transports cannot wait, and keep
   * what they take, so together they never get more than the fifth of the limit that lies beyond
   * the mark. They take headroom as any tier does, so a newcomer gets a link while others keep the
   * limit full.
   */
  public synchronized boolean tryTakeForTransport(long bytes) {
    if (transports.granted + bytes > limitBytes - markBytes) {
      return false;
    }
    if (!mayGrantToTransport(bytes)) {
      refusedBytes = bytes;
      return false;
    }
    add(transports, bytes);
    return true;
  }

  public synchronized void giveBackFromTransport(long bytes) {
    add(transports, -bytes);
    serveAll(null);
  }

  /** Says in one sentence who holds most, and for what. */
  @Override
  public synchronized String toString() {
    String largest =
        Stream.concat(Stream.of(self, transports.holder), holders.values().stream())
            .flatMap(holder -> holder.holdings.stream())
            .filter(holding -> holding.granted > 0)
            .sorted(Comparator.comparingLong(holding -> -holding.granted))
            .limit(HOLDERS_NAMED)
            .map(
                holding ->
                    "%d KiB are for %s, on account of %s"
                        .formatted(kib(holding.granted), holding.tier, holding.holder.name))
            .collect(Collectors.joining("; "));
    long left = limitBytes - usedBytes();
    return "Of memoryLimit, %d KiB are in use%s%s."
        .formatted(
            kib(usedBytes()),
            left >= 0
                ? " and " + kib(left) + " KiB are free"
                : ", which is " + kib(-left) + " KiB over the limit",
            largest.isEmpty() ? "" : ": " + largest);
  }

  /**
   * Counts a large block as held once more, or with -1 once less. A block that several accounts
   * hold counts against each of their peers, but only once against the limit. The caller has the
   * lock. Returns whether another account holds it too.
   */
  boolean countShared(Block block, int change) {
    int holders = block.countHolders(change);
    boolean isShared = Math.max(holders, holders - change) > 1;
    if (isShared) {
      long sum = duplicated + (long) change * block.capacity();
      duplicated = sum;
    }
    return isShared;
  }

  /**
   * Takes bytes off a grant, because their block stays counted elsewhere. The caller has the lock.
   */
  void surrender(Account account, long bytes) {
    long taken = Math.min(bytes, account.granted);
    account.least = Math.max(0, account.least - taken);
    account.needed = Math.max(0, account.needed - taken);
    setGrant(account, account.granted - taken);
  }

  /**
   * Returns whether an account would be granted that many more bytes. It takes no lock, so it may
   * be a moment late.
   */
  boolean isOpenTo(Account account, long bytes) {
    return (!isShort() && bytes <= freeBytes() / 4)
        || admits(account, account.holding.granted, bytes);
  }

  /**
   * Returns whether a send queue may take a message with no grant, because the message's data is
   * counted already, as that of a write which is passed on to a replica is.
   *
   * <p>Such a message takes no more memory, but its queue may keep the data after the handler has
   * let go of it. A peer that keeps up with the handlers has no more queued than the handlers hold,
   * so only what a peer has beyond that must be modest. Several stopped peers could each keep that
   * much, so this stops when half of the headroom has gone.
   */
  synchronized boolean mayPassOn(Account account) {
    long beyondHandlers = account.holding.granted;
    for (int i = 0; i < tiers.size(); i++) {
      beyondHandlers -= tiers.get(i).use == Use.RECEIVED ? tiers.get(i).granted : 0;
    }
    return account.holding.tier.use == Use.QUEUED
        && beyondHandlers <= freeBytes() / MODESTY
        && 2 * freeBytes() >= limitBytes - markBytes;
  }

  /** Sets an account's grant, as {@link Account#fund} describes. The caller has the lock. */
  boolean adjust(Account account, long least, long needed, long useful, boolean waits) {
    long before = account.granted;
    account.least = least;
    account.needed = needed;
    account.secured &= needed > least;
    // While others wait, the account does not keep memory that it has stopped using. It must ask
    // for that memory again, in turn with the others.
    boolean keeps = !hasWaiters() || account.secured;
    setGrant(account, keeps ? Math.clamp(before, least, needed) : least);
    setWaiting(account, account.granted < needed);
    account.secured &= !account.waiting;
    if (account.granted < before || account.waiting || starving) {
      serveAll(account);
    }
    boolean met = !account.waiting;
    if (met) {
      setGrant(account, Math.clamp(account.granted + spareBytes(account), needed, useful));
    } else if (!waits) {
      setWaiting(account, false);
      serveAll(null);
    }
    if (!shortageReported && (isShort() || !met)) {
      shortageReported = true;
      onShortage.run();
    }
    return met;
  }

  synchronized void move(Account account, Holding next) {
    if (account.holding != next) {
      boolean waited = account.waiting;
      setWaiting(account, false);
      // The headroom that the account has taken moves to the new tier with it. Otherwise the old
      // tier would have to wait for an absent peer to give that memory back.
      Tier left = account.holding.tier;
      long moved = Math.min(left.headroomTaken, account.granted);
      left.headroomTaken -= moved;
      next.tier.headroomTaken += moved;
      next.count(account.granted);
      account.holding.count(-account.granted);
      forgetIfUnused(account.holding.holder);
      account.holding = next;
      serveAll(null);
      if (waited) {
        account.wake.run();
      }
    }
  }

  /**
   * Applies the rules in the class comment. Returns whether an account whose holding has {@code
   * heldBytes} may have more.
   */
  private boolean admits(Account account, long heldBytes, long bytes) {
    Holding holding = account.holding;
    Tier tier = holding.tier;
    long free = freeBytes();
    // Whoever takes memory must leave as much again free, since a message often needs a copy or an
    // answer. A message that is queued for sending must leave enough to receive one of the same
    // size, or two nodes could wait for each other.
    boolean leavesAsMuch = (tier.use.awaitsThePeer() ? 5 * bytes / 2 : 2 * bytes) <= free;
    if (leavesAsMuch && tier.use != Use.ABSENT && bytes <= plentifulBytes(holding.holder)) {
      return true;
    }
    if (tier.use.isLasting()) {
      long most = free / tier.divisor();
      if (tier.absent != null && tier.granted + tier.absent.granted > most) {
        return heldBytes + bytes <= free / PITTANCE;
      }
      return leavesAsMuch && tier.granted <= most && heldBytes <= most / 4;
    }
    if (holding.holder != self && heldBytes > Math.max(0, free) / MODESTY) {
      return false;
    }

    if (leavesAsMuch && bytes <= free - (limitBytes - markBytes)) {
      return true;
    }
    if (tier.headroomTaken > 0) {
      return leavesAsMuch
          && tier.headroomTaken <= free / tier.divisor()
          && (tier.use != Use.SOLE || tier.reader == account.reader);
    }
    long room = roomForOne();
    return account.mayOverdraw
        ? room > 0
        : tier.use.awaitsThePeer() ? 5 * bytes / 2 <= room : bytes < room;
  }

  private boolean mayGrantToTransport(long bytes) {
    return (transports.tier.headroomTaken + bytes) * Use.TRANSPORT.divisor <= freeBytes() - bytes;
  }

  /**
   * Returns how much more a holder may take while memory still counts as plentiful for it. What
   * others hold counts twice, so a crowd leaves more for newcomers than a lone peer does.
   */
  private long plentifulBytes(Holder holder) {
    long used = usedBytes();
    long own = Math.min(holder.granted, used);
    return starving ? 0 : markBytes - own - 2 * (used - own);
  }

  /**
   * Returns how much an account may have beyond its needs. Its room may grow to half of what then
   * stays open to it, so accounts that are kept busy end up with equal room.
   */
  private long spareBytes(Account account) {
    Holding holding = account.holding;
    Tier tier = holding.tier;
    if (tier.starving || !holding.waiting.isEmpty() || tier.use.isLasting()) {
      return 0;
    }
    long free = freeBytes();
    long open =
        Math.max(0, markBytes - usedBytes()) + free / tier.divisor() / 2 - tier.headroomTaken;
    long room = Math.max(0, account.room());
    long modest = Math.min(free / MODESTY - holding.granted, (open - 2 * room) / 3);
    return Math.max(0, Math.max((plentifulBytes(holding.holder) - 2 * room) / 3, modest));
  }

  /**
   * Grants waiting accounts what they need, as far as the rules allow, and wakes them. The {@code
   * caller} is not woken, since it checks its own grant next.
   */
  private void serveAll(@Nullable Account caller) {
    boolean wasStarving = starving;
    boolean starved = false;
    for (int i = 0; i < tiers.size() && (hasWaiters() || wasStarving); i++) {
      Tier tier = tiers.get(i);
      for (Account next; (next = nextIn(tier)) != null; ) {
        setWaiting(next, false);
        setGrant(next, next.needed);
        next.secured = true;
        tier.reader = next.reader;
        if (next != caller) {
          served++;
          next.wake.run();
        }
      }
      starved |= tier.starving;
    }
    starving = starved;
    if (wasStarving && !starved) {
      serveAll(caller); // Memory may be plentiful again.
    }
  }

  /**
   * Returns the waiter to serve next. Of the holdings that may have more, the one that holds least
   * is chosen, and its first waiter is returned.
   */
  private @Nullable Account nextIn(Tier tier) {
    Account best = null;
    long leastHeld = Long.MAX_VALUE;
    tier.starving = false;
    for (int i = 0; i < tier.waiting.size(); i++) {
      Holding holding = tier.waiting.get(i);
      Account first = requireNonNull(holding.waiting.first());
      long held = holding.heldBeside(first);
      if (held < leastHeld && admits(first, held, first.needed - first.granted)) {
        best = first;
        leastHeld = held;
      }
      tier.starving |= held == 0 && !tier.use.isLasting();
    }
    return best;
  }

  private void setWaiting(Account account, boolean waits) {
    if (account.waiting == waits) {
      return;
    }
    Holding holding = account.holding;
    if (!waits) {
      holding.waiting.remove(account);
    } else {
      boolean goesOn = account.reader != null && account.reader == holding.tier.reader;
      account.order = goesOn ? Long.MIN_VALUE : account.ranked ? account.order : tickets++;
      holding.waiting.add(account);
    }
    if (holding.waiting.isEmpty()) {
      holding.tier.waiting.remove(holding);
    } else if (waits && holding.waiting.size() == 1) {
      holding.tier.waiting.add(holding);
    }
    account.waiting = waits;
    int count = waiters + (waits ? 1 : -1);
    waiters = count;
  }

  private void setGrant(Account account, long bytes) {
    if (bytes != account.granted) {
      add(account.holding, bytes - account.granted);
      account.granted = bytes;
    }
  }

  private void add(Holding holding, long bytes) {
    long sum = granted + bytes;
    granted = sum;
    long fromHeadroom = bytes + Math.clamp(-bytes, 0, holding.debt);
    holding.count(bytes);
    forgetIfUnused(holding.holder);
    if (formerLimitBytes > limitBytes) {
      settleLimit();
    }
    long beyondMark = usedBytes() - markBytes;
    if (beyondMark > 0) {
      holding.tier.headroomTaken =
          Math.max(0, holding.tier.headroomTaken + Math.min(fromHeadroom, beyondMark));
    } else {
      for (int i = 0; i < tiers.size(); i++) {
        tiers.get(i).headroomTaken = 0;
      }
    }
  }

  /**
   * A holder outlives its connections, so that a peer cannot shed what it holds by dialling again.
   */
  private void forgetIfUnused(Holder holder) {
    if (holder.connections == 0 && holder.granted == 0) {
      holders.remove(holder.key, holder);
    }
  }

  private Tier tierOf(Use use, int depth, Priority priority) {
    for (Tier tier : tiers) {
      if (tier.use == use && tier.depth == depth && tier.priority == priority) {
        return tier;
      }
    }
    Tier absent = use == Use.EARLY ? tierOf(Use.ABSENT, depth, priority) : null;
    Tier added = new Tier(use, depth, priority, absent);
    tiers.add(added);
    tiers.sort(Comparator.comparingInt((Tier tier) -> -tier.depth).thenComparing(tier -> tier.use));
    return added;
  }

  /**
   * Moves {@link #formerLimitBytes} and {@link #ceilingBytes} towards the real limit, as far as
   * what is held allows.
   */
  private void settleLimit() {
    formerLimitBytes =
        2 * usedBytes() <= markBytes ? limitBytes : Math.max(limitBytes, formerLimitBytes);
    long ceiling = Math.min(ceilingBytes, usedBytes() + limitBytes - markBytes);
    ceilingBytes = Math.max(limitBytes, ceiling);
  }

  private static long markOf(long limitBytes) {
    return limitBytes - limitBytes / 5;
  }

  private static long kib(long bytes) {
    return Math.ceilDiv(bytes, 1024);
  }
}
