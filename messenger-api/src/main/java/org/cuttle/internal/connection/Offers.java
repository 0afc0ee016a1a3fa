package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cuttle.internal.budget.Account;
import org.cuttle.internal.budget.MemoryLimit;
import org.cuttle.internal.budget.Share;
import org.cuttle.internal.budget.Use;
import org.cuttle.internal.call.Expected;
import org.cuttle.internal.call.StreamEnd;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.runtime.Supervisor;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Pull;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.session.Streams;
import org.jspecify.annotations.Nullable;

/**
 * The replies and streams' messages that one connection's peer has offered, because this end had no
 * memory for them. It finds each a place, and then pulls it. Only its worker may use it.
 *
 * <p>An offer claims memory in every tier that it qualifies for, and keeps the first claim that is
 * granted. An ASK is an offer of a message that the peer has not queued yet. Its place is kept
 * until the message comes, or is offered.
 */
final class Offers {
  /** What the handle of a message takes, which its credit may be too small to cover. */
  private static final int HANDLE_BYTES = 1024;

  /** What a signal takes of its stream. */
  private static final int SIGNAL_BYTES = Bundle.PREFIX_BYTES + 2 * Long.BYTES;

  /** In the order in which they are tried. */
  private static final List<Use> USES =
      List.of(Use.PASSING, Use.REPLIES, Use.AWAITED, Use.OLDEST, Use.OVERDUE, Use.SOLE);

  private final MemoryLimit ledger;
  private final Seniority seniority;
  private final Supervisor supervisor;
  private final BackPressure backPressure;
  private final Requests requests;
  private final ServedCalls served;
  private final CallOutput output;
  private final Map<Long, Offer> byKey = new LinkedHashMap<>(0);
  private final Queue<Offer> changed = new ConcurrentLinkedQueue<>();

  Offers(
      MemoryLimit ledger,
      Seniority seniority,
      Supervisor supervisor,
      BackPressure backPressure,
      Requests requests,
      ServedCalls served,
      CallOutput output) {
    this.ledger = ledger;
    this.seniority = seniority;
    this.supervisor = supervisor;
    this.backPressure = backPressure;
    this.requests = requests;
    this.served = served;
    this.output = output;
  }

  boolean isEmpty() {
    return byKey.isEmpty();
  }

  /** Takes an OFFER, which came on {@code stream}. */
  void onOffer(int stream, long key, int bytes) {
    Offer earlier = byKey.get(key);
    if (earlier != null && earlier.isWanted() && bytes <= earlier.bytes) {
      earlier.stream = stream;
      earlier.bytes = bytes;
      earlier.accept();
    } else {
      // An ASK that has no answer yet may be for a later message than this one.
      Offer offer = new Offer(stream, key, bytes, 0);
      if (earlier != null) {
        offer.nextAsk =
            earlier.stream == Offer.NOT_QUEUED && !earlier.isWanted()
                ? earlier.ask
                : earlier.nextAsk;
      }
      add(offer);
    }
  }

  /** Takes an ASK. The size may be only a guess, and 0 withdraws an earlier ASK. */
  void onAsk(long key, long number) {
    Offer earlier = byKey.get(key);
    long ask = CallSignal.bytesOf(number) > 0 ? number : 0;
    if (earlier != null && earlier.precedes(ask)) {
      earlier.nextAsk = ask; // The call's earlier messages come first.
    } else if (ask != 0) {
      addAsk(key, ask);
    } else if (earlier != null) {
      earlier.end();
    }
  }

  /** Has a message that has arrived count against the place that was found for it, if any. */
  void beforeDelivery(MessageDescriptor message) {
    Offer offer = byKey.get(CallId.keyOf(message.requestId));
    if (offer != null
        && offer.pull != null
        && offer.pull.take(message.wireBytes)
        && !offer.isPassing) {
      message.pulledFor = offer.place;
    }
  }

  void afterDelivery(MessageDescriptor message) {
    message.pulledFor = null;
    Offer offer = byKey.get(CallId.keyOf(message.requestId));
    if (offer != null && (offer.pull != null ? offer.pull.isComplete() : offer.isWanted())) {
      offer.endAndGoOn();
    } else if (offer != null && offer.stream == Offer.NOT_QUEUED) {
      offer.onChanged();
    }
  }

  /** Acts on the grants that have come, and on what the application has begun to wait for. */
  void review() {
    for (Offer offer; (offer = changed.poll()) != null; ) {
      offer.isChanged.set(false);
      if (byKey.get(offer.key) == offer) {
        offer.update();
      }
    }
  }

  /** Offers last no longer than their link. An ASK lasts as long as its session. */
  void onLinkLost() {
    for (Offer offer : List.copyOf(byKey.values())) {
      if (offer.stream != Offer.NOT_QUEUED) {
        offer.endAndGoOn();
      }
    }
  }

  void onSessionEnded() {
    List.copyOf(byKey.values()).forEach(Offer::end);
  }

  /** A stream's message may be offered together with those after it, so its place holds a batch. */
  private void addAsk(long key, long ask) {
    int least = expectedBy(key) instanceof PendingRequest ? 0 : Session.BATCH_BYTES;
    int most = (int) output.session().mostMessageBytes();
    add(new Offer(Offer.NOT_QUEUED, key, Math.clamp(CallSignal.bytesOf(ask), least, most), ask));
  }

  private void add(Offer offer) {
    Offer earlier = byKey.get(offer.key);
    if (earlier != null) {
      earlier.end();
    }

    if (offer.expected == null) {
      offer.decline();
    } else {
      byKey.put(offer.key, offer);
      offer.expected.setOffer(offer);
      offer.update();
    }
  }

  private @Nullable Expected expectedBy(long key) {
    if (CallId.has(key, CallId.FROM_CALLER)) {
      StreamEnd stream = served.streamOf(key);
      return stream == null ? null : stream.nextMessage();
    }
    PendingRequest request = requests.find(key);
    return request == null || request.isDone()
        ? null
        : request.stream == null ? request : request.stream.nextMessage();
  }

  private final class Offer extends Seniority.Candidate implements Expected.Offer {
    /** In place of a stream, for an ASK. */
    static final int NOT_QUEUED = -1;

    final long key;
    final @Nullable Expected expected;
    final int requestStream;

    final AtomicBoolean isChanged = new AtomicBoolean();
    final Map<Use, Account> claims = new EnumMap<>(Use.class);
    int stream;
    boolean isPassing;
    volatile int bytes;
    volatile @Nullable Account place;
    @Nullable Pull pull;

    /** The number in its ASK, if it began as one. */
    final long ask;

    /** The ASK for the call's next message, or 0. It is taken up when this offer is over. */
    long nextAsk;

    Offer(int stream, long key, int bytes, long ask) {
      this.ask = ask;
      this.stream = stream;
      this.key = key;
      this.bytes = bytes;
      this.expected = expectedBy(key);
      PendingRequest request = CallId.has(key, CallId.FROM_CALLER) ? null : requests.find(key);
      this.requestStream = request == null ? served.requestStreamOf(key) : request.sessionStream;
      this.order = request == null ? CallId.numberOf(key) : request.age;
      this.isPassing =
          request != null
              && request == expected
              && (request.hasDestination()
                  || (stream != NOT_QUEUED && bytes <= Bundle.MAX_MESSAGE_BYTES));
    }

    @Override
    public void onChanged() {
      if (!isChanged.getAndSet(true)) {
        changed.add(this);
        supervisor.requestReview();
      }
    }

    @Override
    public String describeWait() {
      return place == null
          ? "%d bytes that the peer has offered wait for memory here. %s".formatted(bytes, ledger)
          : "%d bytes have a place here, and the peer has yet to send them".formatted(bytes);
    }

    void update() {
      if (expectedBy(key) != expected) {
        if (pull == null) {
          decline();
        }
        end();
        return;
      }
      if (stream == NOT_QUEUED
          && requireNonNull(expected).arrivals() - CallSignal.earlierMessagesOf(ask) < 0) {
        return; // An earlier message would take the place.
      }
      // A reader may keep a stream's messages until its FINISH comes, which must not wait for them.
      isPassing |=
          place == null
              && stream != NOT_QUEUED
              && bytes <= SIGNAL_BYTES
              && requireNonNull(expected).reader() != null;
      for (int i = 0; i < USES.size() && place == null; i++) {
        claim(USES.get(i));
      }
    }

    void accept() {
      if (stream == NOT_QUEUED) {
        output.signal(CallSignal.WANT, key, ask);
      } else {
        pull = output.session().pull(stream, key, bytes);
      }
      supervisor.requestReview();
    }

    void decline() {
      if (stream == NOT_QUEUED) {
        output.signal(CallSignal.WANT, key, 0);
      } else {
        output.session().pull(stream, key, 0);
      }
    }

    boolean isWanted() {
      return stream == NOT_QUEUED && place != null;
    }

    /** Returns whether an ASK, or with 0 its withdrawal, is about a later message than this one. */
    boolean precedes(long later) {
      if (stream != NOT_QUEUED) {
        return true;
      }
      return later == 0
          ? nextAsk != 0
          : isWanted() && CallSignal.earlierMessagesOf(later) != CallSignal.earlierMessagesOf(ask);
    }

    void endAndGoOn() {
      end();
      if (nextAsk != 0) {
        addAsk(key, nextAsk);
      }
    }

    void end() {
      byKey.remove(key);
      requireNonNull(expected).setOffer(null);
      dropClaims();
      if (pull != null) {
        pull.end();
      }
      Account held = place;
      if (held != null) {
        held.close();
      }
    }

    private void claim(Use use) {
      Object reader = requireNonNull(expected).reader();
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
            new Account(shareFor(use), 0, this::onChanged)
                .rank(order, use == Use.SOLE ? reader : null);
        // A place for an ASK is filled only when the peer has found memory too, so it never
        // overdraws.
        if (stream != NOT_QUEUED && (use == Use.PASSING || use == Use.AWAITED)) {
          claim.allowOverdraft();
        }
        claims.put(use, claim);
      }
      if (claim != null
          && !claim.isWaiting()
          && (claim.grantedBytes() > 0 || claim.fund(0, cost(), 0, true))) {
        claims.remove(use);
        place = claim;
        dropClaims();
        if (expected instanceof PendingRequest request) {
          requests.onPlaceFound(request);
        }
        accept();
      } else if (use == Use.REPLIES && expected instanceof PendingRequest) {
        seniority.add(this, Streams.depthOf(requestStream));
      }
    }

    private long cost() {
      return ReceiveWindow.costOf(bytes) + HANDLE_BYTES;
    }

    /**
     * A reply is what this messenger asked for, so no peer is charged with it. A stream is its
     * peer's.
     */
    private Share shareFor(Use use) {
      boolean isOwn = expected instanceof PendingRequest || use == Use.SOLE;
      int depth = use == Use.REPLIES || use == Use.PASSING ? 0 : Streams.depthOf(requestStream);
      return ledger.shareOf(
          isOwn ? ledger.self() : requireNonNull(backPressure.holder()),
          use,
          depth,
          Streams.isUrgent(requestStream));
    }

    private void dropClaims() {
      seniority.remove(this, Streams.depthOf(requestStream));
      // Those that wait leave first, so that none is granted what another gives back.
      claims.values().stream()
          .sorted(Comparator.comparingLong(Account::grantedBytes))
          .forEach(Account::close);
      claims.clear();
    }
  }
}
