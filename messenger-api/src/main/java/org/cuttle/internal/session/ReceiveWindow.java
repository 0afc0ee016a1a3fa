package org.cuttle.internal.session;

import static java.util.Objects.requireNonNull;

import java.net.ProtocolException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.Budget;
import org.cuttle.internal.budget.Share;
import org.cuttle.internal.frame.Header;
import org.jspecify.annotations.Nullable;

/**
 * Decides how far the peer may send on one stream. Only its worker may call it, except where a
 * method says otherwise.
 *
 * <p>Two things bound the limit. The policy's window ends that many bytes past what has arrived,
 * less what the application holds; a large message is reserved in the bulk budget instead of
 * counting against it. And every byte of credit must be backed by the stream's {@link Account}. So
 * the window starts small, grows as the stream is used, and shrinks to what the next message needs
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

  private int window;

  private final ReceiveListener listener;
  private final Runnable requestReview;
  private final AtomicLong heldBytes = new AtomicLong();

  /**
   * Large messages that await dispatch. They count against the window until then, so that a slow
   * dispatcher pushes the sender back.
   */
  private final AtomicLong queuedBulkBytes = new AtomicLong();

  private @Nullable Account account;

  /** Whether the peer has asked for credit that it has not been given. */
  private volatile boolean peerIsWaiting;

  private boolean open;

  /** The end of the last whole message. */
  private long position;

  /** The end of the message that is arriving in fragments, or 0. */
  private long messageEnd;

  private int messageBytes;
  private int reservedBytes;
  private Budget.@Nullable Claim claim;

  /** The limit that the peer has been told, less what it has returned. */
  private long advertised;

  /** All the credit that the peer has returned on this link. ACK adds it to the limit. */
  private long returned;

  private long demandedLimit;

  /** The credit to aim for while memory is plentiful. */
  private int target;

  private long grownAt;

  /** Credit beyond the window, so that large messages can follow each other without asking. */
  private long lookahead;

  ReceiveWindow(int window, ReceiveListener listener) {
    this.window = window;
    this.listener = listener;
    this.requestReview = listener::onWindowMayOpen;
  }

  /** Counts a message that is kept. Any thread may call it. */
  public void hold(int windowBytes, int memoryBytes) {
    long memory = account().charge(memoryBytes);
    if (memoryBytes > 2L * windowBytes
        && (crossesStep(memory - memoryBytes, memoryBytes) || account().isMemoryShort())) {
      requestReview.run(); // It takes more memory than its credit was backed with.
    }
    if (heldBytes.addAndGet(windowBytes) > window - window / 8) {
      listener.onWindowHeld();
    }
  }

  /** Undoes {@link #hold}, and gives back any bulk reservation. Any thread may call it. */
  public void letGo(int windowBytes, int memoryBytes, int reservedBytes) {
    long left = heldBytes.addAndGet(-windowBytes);
    assert left >= 0 : "more was let go than was held";
    long memory = account().charge(-memoryBytes);
    if (reservedBytes > 0) {
      account().bulk().release(reservedBytes);
    }
    // A review may wake the worker, so it waits for a step's worth unless somebody is held up.
    if (peerIsWaiting
        || reservedBytes > 0
        || crossesStep(memory, memoryBytes)
        || crossesStep(left, windowBytes)
        || account().isMemoryShort()) {
      requestReview.run();
    }
  }

  /** Counts reserved bytes that start or stop waiting for dispatch. Any thread may call it. */
  public void addQueuedBulk(int bytes) {
    queuedBulkBytes.addAndGet(bytes);
    if (bytes < 0) {
      requestReview.run();
    }
  }

  /**
   * Returns whether small messages should wait, packed, because the application keeps some of this
   * stream's and there is no memory for more handles. Any thread may call it.
   *
   * @param queuedBytes the memory of the messages that the application has not been given yet
   */
  public boolean isOverdrawn(long queuedBytes) {
    return account().isShareOverdrawn() && account().heldBytes() > queuedBytes;
  }

  void resize(int bytes) {
    window = bytes;
  }

  long position() {
    return position;
  }

  long advertised() {
    return advertised;
  }

  /**
   * Starts to give credit for a new link. A stream that has received anything keeps its old share,
   * which pays for those messages.
   */
  void open(Share share) {
    // Credit from a handshake that failed midway is still advertised, so its account is kept too.
    if (account == null || (position == 0 && messageEnd == 0 && !account.isFor(share))) {
      close();
      account = new Account(share, BASE_CREDIT, requestReview);
      target = FIRST_TARGET;
    }
    open = true;
  }

  /** With no link only: takes back the credit past {@code end}. The next SYNC tells the peer. */
  void revoke(long end) {
    open = false;
    advertised = end;
    returned = 0;
    demandedLimit = 0;
    leaveBulkQueue();
    fund();
  }

  void close() {
    open = false;
    leaveBulkQueue();
    releaseReservation();
    if (account != null) {
      account.close();
    }
  }

  void advance(int bytes) {
    position += bytes;
    assert position <= advertised + Session.CANCEL_BYTES : "only a CANCEL needs no credit";
  }

  /**
   * A message's first frame has come. If the limit does not cover its data, it counts as a DEMAND
   * for that.
   */
  void onAnnounced(long end, int dataBytes) {
    messageEnd = end;
    messageBytes = dataBytes;
    if (end > advertised) {
      grow(end);
    }
    if (isLarge(dataBytes)) {
      Budget bulk = account().bulk();
      boolean ample = bulk.hasRoomFor(3L * dataBytes) && bulk.tryAcquire(dataBytes);
      reservedBytes = ample ? dataBytes : 0;
      lookahead = ample ? Math.min(2L * dataBytes, 4L * window) : 0;
    } else if (dataBytes > window / FEW_MESSAGES) {
      // Only whole messages are sent, so up to half of the window would otherwise lie unused.
      lookahead = Math.floorMod(-window, end - position);
    }
    review();
  }

  int reservedBytes() {
    return reservedBytes;
  }

  /** The message is whole or withdrawn. This much of its reservation has not been taken over. */
  void onMessageEnded(int stillReservedBytes) {
    grownAt = isLarge(messageBytes) ? position : grownAt;
    messageEnd = 0;
    reservedBytes = stillReservedBytes;
    leaveBulkQueue();
    releaseReservation();
  }

  /** A withdrawn message takes its demand with it. */
  void forgetDemand() {
    demandedLimit = 0;
  }

  void releaseReservation() {
    if (reservedBytes > 0) {
      account().bulk().release(reservedBytes);
      reservedBytes = 0;
    }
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
    returned = returnedInAll;
    demandedLimit = wantedLimit;
    if (wantedLimit > advertised) {
      grow(wantedLimit);
    }
    fund();
  }

  /** The peer is being asked for its unused credit, which must not be handed out again. */
  void onRecall() {
    grownAt = position;
    target = 0;
    lookahead = 0;
  }

  /** Asks for, or collects, the bulk budget and the memory that the stream needs. */
  void review() {
    if (open && messageEnd > 0 && reservedBytes == 0 && (isWaitingForBulk() || needsBulk())) {
      if (claim == null) {
        claim = new Budget.Claim(requestReview);
      }
      if (account().bulk().acquire(messageBytes, claim)) {
        reservedBytes = messageBytes;
      } else {
        account().reportShortage();
      }
    }
    fund();
  }

  /** Returns whether there is more credit to tell the peer of. */
  boolean hasOpened() {
    return limit() > advertised;
  }

  /** Returns whether the peer is, or soon will be, held up for want of credit that it can have. */
  boolean mustAdvertise() {
    long limit = limit();
    long awaited =
        messageEnd > advertised ? messageEnd : Math.min(demandedLimit, position + window / 4);
    return limit > advertised
        && ((awaited > advertised && limit >= awaited)
            || limit - advertised >= Math.max(target, BASE_CREDIT) / 4);
  }

  /** Raises the limit as far as it may go, and returns it as ACK and SYNC carry it. */
  long advertise() {
    if (position - grownAt >= Math.max(target, BASE_CREDIT)) {
      lookahead = target == window && messageEnd == 0 ? 0 : lookahead;
      target = Math.clamp(2L * target, FIRST_TARGET, window);
      grownAt = position;
    }
    fund();
    advertised = Math.max(advertised, limit());
    return advertised + returned;
  }

  long heldMemory() {
    return account == null ? 0 : account.heldBytes();
  }

  long grantedBytes() {
    return account == null ? 0 : account.grantedBytes();
  }

  void describeWaits(Consumer<String> waits) {
    if (isWaitingForBulk()) {
      waits.accept("a large one waits for room in bulkMemory");
    } else if (account != null && account.isWaiting()) {
      waits.accept("the next one waits for room in memoryLimit");
    }
    if (heldBytes.get() > 0) {
      waits.accept("the application holds " + heldBytes.get() + " bytes of the window");
    }
    if (account != null && account.heldBytes() > 0) {
      waits.accept(
          "those that are retained or await dispatch take "
              + account.heldBytes()
              + " bytes of memoryLimit");
    }
  }

  private void grow(long wantedLimit) {
    target = Math.clamp(4 * Math.max(target, wantedLimit - position), FIRST_TARGET, window);
  }

  private void fund() {
    if (account == null) {
      return;
    }
    // This is set before what is held is read, so a release is either seen here or sees this.
    boolean waiting = Math.max(demandedLimit, messageEnd) > advertised;
    if (waiting != peerIsWaiting) {
      peerIsWaiting = waiting;
    }
    long allowed = windowEnd() - position;
    long useful = open ? Math.min(allowed, target + lookahead) : 0;
    account.fund(advertised - position, open ? neededCredit(allowed) : 0, useful);
    if (target > FIRST_TARGET && account.credit() < useful / 2) {
      account.reportShortage();
    }
  }

  /**
   * Credit is granted for whole messages only. Streams that each held part of what they need could
   * use up the memory, with none able to finish.
   */
  private long neededCredit(long allowed) {
    if (messageEnd > 0) {
      return messageEnd - position <= allowed ? messageEnd - position : 0;
    }
    long wanted = demandedLimit - position;
    // A large message is reserved only once it is announced, so the window need only let it start.
    return isLarge(wanted) && allowed >= Header.MAX_WHOLE_FRAME_BYTES
        ? wanted
        : Math.min(wanted, allowed);
  }

  private long limit() {
    return open ? Math.min(windowEnd(), position + account().credit()) : advertised;
  }

  private long windowEnd() {
    long end =
        position + window - heldBytes.get() - queuedBulkBytes.get() + reservedBytes + lookahead;
    return isWaitingForBulk() ? Math.min(end, messageEnd - 1) : end;
  }

  private static boolean crossesStep(long from, int bytes) {
    return from / STEP_BYTES != (from + bytes) / STEP_BYTES;
  }

  private boolean needsBulk() {
    return isLarge(messageBytes) && messageEnd > Math.max(advertised, windowEnd());
  }

  private boolean isLarge(long bytes) {
    return bytes > window / 2;
  }

  private boolean isWaitingForBulk() {
    return claim != null && claim.isWaiting();
  }

  private void leaveBulkQueue() {
    if (claim != null) {
      account().bulk().cancel(claim);
    }
  }

  private Account account() {
    return requireNonNull(account);
  }
}
