package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.Holding;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * Decides how much credit the peer gets on one circuit. The credit is expressed as a <i>limit</i>,
 * which is the position in the circuit up to which the peer may send. Only the session's worker may
 * call it, except where a method says otherwise.
 *
 * <p>Two things bound the limit. The first is the window of the connection's policy: the limit lies
 * at most that many bytes past what has been dispatched to the application, with an allowance for
 * large messages. The second is memory. Every byte of credit must be <i>backed</i>, which means
 * that the ledger has granted memory to receive it. That memory is in the circuit's {@link Account}
 * or, for a message that was pulled, in a separate account. Since unused credit ties up memory, the
 * credit starts small, grows as the circuit is used, and shrinks to what the next message needs
 * when memory is short.
 */
public final class ReceiveWindow {
  /** The credit that needs no grant: enough for a 4 KiB message with a small front. */
  static final int BASE_CREDIT = 4096 + 256;

  private static final int FIRST_TARGET = 64 * 1024;

  /** A window that holds fewer messages than this is rounded up to a whole number of them. */
  private static final int FEW_MESSAGES = 8;

  /**
   * While nobody is waiting, the worker hears of held messages only in steps of this many bytes.
   */
  private static final int STEP_BYTES = 32 * 1024;

  private final int baseCredit;
  private final Runnable requestReview;

  /**
   * Whether the peer is told to make offers when there is no memory, in place of waiting for it.
   */
  private final boolean takesOffers;

  private int window;
  private final AtomicLong undispatchedBytes = new AtomicLong();
  private @Nullable Account account;

  /** Whether the peer has asked for credit that it has not been given. */
  private volatile boolean peerIsWaiting;

  /** Whether small messages that are kept have taken more memory than the ledger allows. */
  private volatile boolean overdrawn;

  private boolean open;
  private boolean recallDue;

  /** Whether a message is arriving in fragments. */
  private boolean assembling;

  /** The end of the last whole message. */
  private long position;

  /** The limit that the peer has been told, less what it has returned. */
  private long advertised;

  /** All the credit that the peer has returned on this link. ACK adds it to the limit. */
  private long returned;

  /** The part of the credit that the accounts of pulled messages back. */
  private long pulled;

  /** The credit of pulls that were given up, which the peer has not returned. */
  private long abandoned;

  private long demandedLimit;

  /** The credit to aim for while memory is plentiful. */
  private int target;

  private long grownAt;

  /** Credit beyond the window, so that large messages can follow each other without asking. */
  private long lookahead;

  /** The size of the large message that is arriving or is next, which the window leaves aside. */
  private long largeBytes;

  ReceiveWindow(int circuit, int window, boolean takesOffers, Runnable requestReview) {
    this.window = window;
    this.takesOffers = takesOffers;
    this.requestReview = requestReview;
    this.baseCredit = baseCreditOf(circuit);
    this.advertised = baseCredit;
  }

  /** Returns the credit that a circuit has before the peer has said anything of it. */
  static int baseCreditOf(int circuit) {
    return Circuits.depthOf(circuit) == 0 ? BASE_CREDIT : 0;
  }

  /**
   * Returns the memory that backs some credit. The extra quarter is for rounding, and for handles.
   */
  public static long costOf(long credit) {
    return Math.ceilDiv(credit * 5, 4);
  }

  /** Counts the memory of a message that is kept. Any thread may call it. */
  public void hold(int memoryBytes) {
    long sum = account().charge(memoryBytes);
    if (memoryBytes < STEP_BYTES && crossesStep(sum - memoryBytes, memoryBytes)) {
      requestReview.run(); // A small message takes more memory than its credit was backed with.
    }
  }

  /** Undoes {@link #hold}. Any thread may call it. */
  public void letGo(int memoryBytes) {
    long left = account().charge(-memoryBytes);
    // A review may wake the worker, so it waits for a step's worth unless somebody is held up.
    if (peerIsWaiting || overdrawn || crossesStep(left, memoryBytes) || account().isPressed()) {
      requestReview.run();
    }
  }

  /** Counts a message that must wait for its dispatch. */
  public void onQueued(int circuitBytes) {
    undispatchedBytes.addAndGet(circuitBytes);
  }

  /** Undoes {@link #onQueued}. Any thread may call it. */
  public void onDispatched(int circuitBytes) {
    long left = undispatchedBytes.addAndGet(-circuitBytes);
    assert left >= 0;
    if (peerIsWaiting || crossesStep(left, circuitBytes)) {
      requestReview.run();
    }
  }

  /**
   * Returns whether small messages should wait, packed, because the application keeps some of this
   * circuit's and there is no memory for more handles. Any thread may call it.
   *
   * @param queuedBytes the memory of the messages that the application has not been given yet
   */
  public boolean isOverdrawn(long queuedBytes) {
    Account memory = account();
    // While memory is short, handles may not eat into what backs the peer's credit. Another thread
    // may see old positions here, which only moves the moment of the next review.
    long least = memory.isShort() ? costOf(advertised - position - pulled) : -STEP_BYTES;
    boolean isOver = (overdrawn || memory.room() < least) && memory.heldBytes() > queuedBytes;
    if (isOver && !overdrawn) {
      requestReview.run();
    }
    return isOver;
  }

  void resize(int bytes) {
    if (bytes != window) {
      window = bytes;
      target = Math.min(target, bytes);
      if (demandedLimit > advertised) {
        shapeFor(demandedLimit - position); // That message may be larger than the new window.
      }
    }
  }

  long position() {
    return position;
  }

  long advertised() {
    return advertised;
  }

  /**
   * Starts to give credit for a new link.
   *
   * @param expectsTraffic whether to offer some before the peer asks, if memory is spare
   */
  void open(Holding holding, boolean expectsTraffic) {
    if (account == null) {
      account = new Account(holding, (int) costOf(baseCredit), requestReview);
      target = expectsTraffic ? FIRST_TARGET : baseCredit;
    } else {
      account.moveTo(holding); // An earlier handshake may have reached another node.
    }
    open = true;
  }

  /** With no link only: takes back the credit past {@code end}. The next SYNC tells the peer. */
  void revoke(long end) {
    open = false;
    recallDue = false;
    advertised = end;
    abandoned = 0;
    returned = 0;
    demandedLimit = 0;
    fund();
  }

  void close() {
    open = false;
    if (account != null) {
      account.close();
    }
  }

  void advance(int bytes) {
    position += bytes;
    assert position <= advertised;
  }

  /** A message of that size has begun to arrive in fragments. */
  void onAnnounced(long bytes) {
    assembling = true;
    shapeFor(bytes);
    fund();
  }

  void onAssembled() {
    assembling = false;
    grownAt = largeBytes > 0 ? position : grownAt;
    largeBytes = 0;
  }

  /**
   * Takes a DEMAND.
   *
   * @param floor the lowest that the limit may fall to
   */
  void onDemand(long wantedLimit, long returnedInAll, long floor) throws ProtocolException {
    if (returnedInAll < returned || returnedInAll - returned > advertised - floor) {
      throw new ProtocolException("it returns credit that it does not have");
    }
    advertised -= returnedInAll - returned;
    abandoned = Math.max(0, abandoned - (returnedInAll - returned));
    returned = returnedInAll;
    demandedLimit = wantedLimit;
    if (wantedLimit > advertised) {
      target = Math.clamp(4 * Math.max(target, wantedLimit - position), FIRST_TARGET, window);
      shapeFor(wantedLimit - position);
    }
    fund();
  }

  /**
   * Arranges for a RECALL, which asks the peer to give back its unused credit. The target falls to
   * 0, so that the returned credit is not handed straight out again.
   */
  void recall() {
    recallDue = true;
    grownAt = position;
    target = 0;
    lookahead = 0;
  }

  boolean isRecallDue() {
    return recallDue;
  }

  void onRecallSent() {
    recallDue = false;
  }

  /**
   * Gives the credit for a pull, and returns the limit as PULL carries it. What earlier pulls have
   * left unused serves again, so that a peer cannot pile up credit by offering and never sending.
   */
  long addPulled(int bytes) {
    long reused = Math.clamp(advertised - position - pulled, 0, Math.min(abandoned, bytes));
    abandoned -= reused;
    pulled += bytes;
    advertised += bytes - reused;
    return advertised + returned;
  }

  void onPulledArrived(int bytes) {
    pulled -= bytes;
  }

  /**
   * A pull has ended with that many bytes unused. The peer still has the credit for them, so this
   * window must back that credit until the peer has returned it.
   */
  void onPullAbandoned(int bytes) {
    pulled -= bytes;
    abandoned += bytes;
    recall();
    fund();
    requestReview.run();
  }

  /** Returns whether there is more credit to tell the peer of. */
  boolean hasOpened() {
    return limit() > advertised;
  }

  /** Returns whether the peer is, or soon will be, held up for want of credit that it can have. */
  boolean mustAdvertise() {
    long limit = limit();
    if (limit <= advertised) {
      return false;
    }
    long awaited = Math.min(demandedLimit, position + window / 4);
    // A circuit that gets no grant lives on its base credit, which must then come back at once.
    long step = account().grantedBytes() == 0 ? BASE_CREDIT : Math.max(target, BASE_CREDIT);
    return (awaited > advertised && limit >= awaited)
        || (demandedLimit > advertised && limit >= demandedLimit && largeBytes > 0)
        || limit - advertised >= step / 4;
  }

  /** Raises the limit as far as it may go, and returns it as ACK and SYNC carry it. */
  long advertise() {
    if (position - grownAt >= Math.max(target, BASE_CREDIT)) {
      lookahead = target == window && largeBytes == 0 && !assembling ? 0 : lookahead;
      target = Math.clamp(2L * target, FIRST_TARGET, window);
      grownAt = position;
    }
    fund();
    advertised = Math.max(advertised, limit());
    return advertised + returned;
  }

  /** Returns whether the peer has credit that takes memory from others. */
  boolean hasGrantedCredit(long usedUpTo) {
    return advertised - usedUpTo > baseCredit
        && account != null
        && (pulled > 0 || account.grantedBytes() > 0);
  }

  void describeWaits(Consumer<String> waits) {
    if (account != null && account.isWaiting()) {
      waits.accept("the next one waits for room in memoryLimit");
    }
    if (undispatchedBytes.get() > 0) {
      waits.accept(
          "those that await dispatch take " + undispatchedBytes.get() + " bytes of the window");
    }
    if (account != null && account.heldBytes() > 0) {
      waits.accept(
          "those that are retained or await dispatch take "
              + account.heldBytes()
              + " bytes of memoryLimit");
    }
  }

  /** Asks for, collects or gives back the memory that the circuit needs. */
  void fund() {
    if (account == null) {
      return;
    }
    // This is set before what is held is read, so a release is either seen here or sees this.
    boolean waiting = demandedLimit > advertised;
    if (waiting != peerIsWaiting) {
      peerIsWaiting = waiting;
    }
    long allowed = open ? windowEnd() - position : 0;
    long promised = costOf(advertised - position - pulledCredit());
    // Credit is granted for whole messages only. Circuits that each held part of what they need
    // could use up the memory, with none able to finish.
    long wanted = demandedLimit - position;
    long needed = waiting && wanted <= allowed ? costOf(wanted - pulledCredit()) : 0;
    long room = account.room();
    boolean isOver = !takesOffers && (overdrawn || room < promised);
    boolean met =
        account.fund(
            promised,
            isOver ? Math.max(needed, promised + 1) : needed,
            costOf(Math.min(allowed, target + lookahead)),
            !takesOffers);
    // Messages also wait while more is held than was granted, which the new grant has put right.
    if (overdrawn != (isOver && !met) || room < 0) {
      overdrawn = isOver && !met;
      requestReview.run(); // The messages that wait packed may go on.
    }
    if (!met && takesOffers) {
      demandedLimit = 0;
      recall();
    }
  }

  /** Makes the window suit messages of that size. */
  private void shapeFor(long bytes) {
    largeBytes = bytes > window / 2 ? bytes : 0;
    if (largeBytes > 0) {
      lookahead = Math.min(2 * bytes, 4L * window);
    } else if (bytes > Math.max(window / FEW_MESSAGES, Header.MAX_WHOLE_FRAME_BYTES)) {
      // Only whole messages are sent, so up to half of the window would otherwise lie unused. A
      // smaller DEMAND may be for many small messages, which need no rounding.
      lookahead = Math.floorMod(-window, bytes);
    }
  }

  /**
   * Returns the outstanding credit that the accounts of pulls back. It is capped at the credit that
   * the peer has left, because a peer that spends a pull's credit on other messages must not gain
   * more credit by doing so.
   */
  private long pulledCredit() {
    return Math.min(pulled, advertised - position);
  }

  private long limit() {
    return open
        ? Math.min(windowEnd(), position + account().room() * 4 / 5 + pulledCredit())
        : advertised;
  }

  private long windowEnd() {
    return position + window - undispatchedBytes.get() + largeBytes + lookahead;
  }

  private static boolean crossesStep(long from, int bytes) {
    return from / STEP_BYTES != (from + bytes) / STEP_BYTES;
  }

  /** Any thread may call it, once a message has come. */
  public Account account() {
    return requireNonNull(account);
  }
}
