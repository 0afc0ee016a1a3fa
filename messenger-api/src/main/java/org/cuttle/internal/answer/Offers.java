package org.cuttle.internal.answer;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.request.PendingCall;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.request.Seniority;
import org.cuttle.internal.send.BackPressure;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Pull;
import org.cuttle.internal.session.Session;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.stream.Expected;
import org.cuttle.internal.stream.StreamEnd;
import org.jspecify.annotations.Nullable;

/**
 * Tracks the replies and the streams' messages that one connection's peer cannot send for want of
 * memory, at either end. For each such message this class finds memory at this end, which is a
 * {@link Place}, and then tells the peer to go ahead. Only the connection's worker may use it.
 *
 * <p>The peer gives notice of a call's next message in one of two ways. An OFFER says that the
 * message is queued and lacks credit, and is answered with PULL. An ASK says that the peer has no
 * memory in which to queue the message, and is answered with WANT. After a WANT the peer queues the
 * message in the belief that this end has a place for it. So the place must stay with that very
 * message: if an OFFER for the message follows, the OFFER takes the place over, and an ASK for a
 * later message of the call waits until the first message has arrived.
 */
public final class Offers extends ConnectionPart {
  private static final long NO_ASK = 0;

  private final Seniority seniority;
  private final BackPressure backPressure;
  private final Requests requests;
  private final ServedCalls served;
  private final CallOutput output;
  private final Map<Long, Notice> byKey = new LinkedHashMap<>(0);
  private final Queue<Place> changed = new ConcurrentLinkedQueue<>();

  public Offers(ConnectionStatus status, Requests requests, Outbox outbox, Replies replies) {
    super(status);
    this.seniority = requests.ofWorker.seniority;
    this.backPressure = outbox.backPressure;
    this.requests = requests;
    this.served = replies.served;
    this.output = replies.output;
  }

  public boolean isEmpty() {
    return byKey.isEmpty();
  }

  /** Takes an OFFER, which came on {@code circuit}. */
  public void onOffer(int circuit, long key, int bytes) {
    Notice earlier = byKey.get(key);
    long nextAsk = earlier == null ? NO_ASK : earlier.askBehindAnOffer();
    if (earlier instanceof Ask && earlier.place.tryTakeOver(bytes)) {
      Offer offer = new Offer(earlier.place, circuit, nextAsk);
      byKey.put(key, offer);
      offer.accept();
      supervisor.requestReview();
      return;
    }
    Place place = replacePlace(key, bytes);
    if (place == null) {
      output.session().pull(circuit, key, 0);
    } else {
      add(new Offer(place, circuit, nextAsk));
    }
  }

  /** Takes an ASK. The size may be only a guess, and 0 withdraws an earlier ASK. */
  public void onAsk(long key, long number) {
    Notice earlier = byKey.get(key);
    long ask = CallSignal.bytesOf(number) > 0 ? number : NO_ASK;
    if (earlier != null && earlier.precedes(ask)) {
      earlier.nextAsk = ask;
    } else if (ask != NO_ASK) {
      addAsk(key, ask);
    } else if (earlier != null) {
      end(earlier);
    }
  }

  /** Makes a message that has arrived count against the place that was found for it, if any. */
  public void beforeDelivery(MessageDescriptor message) {
    if (byKey.get(CallId.keyOf(message.requestId)) instanceof Offer offer
        && offer.pull != null
        && offer.pull.take(message.wireBytes)) {
      message.pulledFor = offer.place.accountToKeep();
    }
  }

  public void afterDelivery(MessageDescriptor message) {
    message.pulledFor = null;
    Notice notice = byKey.get(CallId.keyOf(message.requestId));
    if (notice != null && notice.endsWithThisMessage()) {
      endAndGoOn(notice);
    } else if (notice instanceof Ask) {
      notice.place.onChanged(); // The ASK may have been waiting for this earlier message.
    }
  }

  /**
   * Looks again at each place that has changed: the ledger has granted it memory, the application
   * has begun to wait for its message, or its call has ended.
   */
  public void review() {
    for (Place place; (place = changed.poll()) != null; ) {
      place.rearm();
      Notice notice = byKey.get(place.key);
      if (notice != null && notice.place == place) {
        update(notice);
      }
    }
  }

  /** An OFFER lasts no longer than its link. An ASK lasts as long as its session. */
  public void onLinkLost() {
    List.copyOf(byKey.values()).stream().filter(Offer.class::isInstance).forEach(this::endAndGoOn);
  }

  public void onSessionEnded() {
    List.copyOf(byKey.values()).forEach(this::end);
  }

  /**
   * Finds a place for an ASK. A stream's message may be offered together with those after it, so
   * its place holds a batch.
   */
  private void addAsk(long key, long ask) {
    int least = expectedBy(key) instanceof PendingCall ? 0 : Session.BATCH_BYTES;
    int most = (int) output.session().mostMessageBytes();
    Place place = replacePlace(key, Math.clamp(CallSignal.bytesOf(ask), least, most));
    if (place == null) {
      output.signal(CallSignal.WANT, key, 0);
    } else {
      add(new Ask(place, ask));
    }
  }

  /** Ends a call's earlier notice, and returns a new place, or null if the call is over. */
  private @Nullable Place replacePlace(long key, int bytes) {
    Notice earlier = byKey.get(key);
    if (earlier != null) {
      end(earlier);
    }
    Expected expected = expectedBy(key);
    if (expected == null) {
      return null;
    }
    PendingCall request = CallId.has(key, CallId.FROM_CALLER) ? null : requests.find(key);
    Place place =
        new Place(
            messenger.limit(),
            seniority,
            requireNonNull(backPressure.holder()),
            key,
            expected,
            request == null ? served.requestCircuitOf(key) : request.circuit,
            bytes,
            this::onChanged);
    place.order = request == null ? CallId.numberOf(key) : request.age;
    return place;
  }

  private void add(Notice notice) {
    byKey.put(notice.place.key, notice);
    notice.place.expected.setOffer(notice.place);
    update(notice);
  }

  /** Any thread may call it. */
  private void onChanged(Place place) {
    changed.add(place);
    supervisor.requestReview();
  }

  private void update(Notice notice) {
    Place place = notice.place;
    if (expectedBy(place.key) != place.expected) {
      notice.decline();
      end(notice);
    } else if (notice.claim()) {
      if (place.expected instanceof PendingCall request) {
        requests.onPlaceFound(request);
      }
      notice.accept();
      supervisor.requestReview();
    }
  }

  private void endAndGoOn(Notice notice) {
    end(notice);
    if (notice.nextAsk != NO_ASK) {
      addAsk(notice.place.key, notice.nextAsk);
    }
  }

  private void end(Notice notice) {
    byKey.remove(notice.place.key);
    notice.place.expected.setOffer(null);
    if (notice instanceof Offer offer && offer.pull != null) {
      offer.pull.end();
    }
    notice.place.close();
  }

  private @Nullable Expected expectedBy(long key) {
    if (CallId.has(key, CallId.FROM_CALLER)) {
      StreamEnd stream = served.streamOf(key);
      return stream == null ? null : stream.nextMessage();
    }
    PendingCall request = requests.find(key);
    if (request == null || request.isDone()) {
      return null;
    }
    StreamEnd stream = request.stream();
    return stream == null ? request : stream.nextMessage();
  }

  /** What the peer has said of a call's next message. */
  private abstract static class Notice {
    final Place place;

    /** The ASK for a later message of the call. It is taken up when this notice has ended. */
    long nextAsk;

    Notice(Place place, long nextAsk) {
      this.place = place;
      this.nextAsk = nextAsk;
    }

    /** Returns true once, when its place has been granted memory. */
    abstract boolean claim();

    /** Tells the peer that the message has a place. */
    abstract void accept();

    /** Tells the peer that the call is over. */
    abstract void decline();

    /** Returns whether the message that has just been delivered was the last for its place. */
    abstract boolean endsWithThisMessage();

    /**
     * Returns whether a new ASK is about a later message than this notice is, and so must wait
     * behind it. NO_ASK stands for the withdrawal of an ASK.
     */
    abstract boolean precedes(long ask);

    /**
     * Called when an OFFER replaces this notice. Returns the ASK that must be taken up when that
     * OFFER has ended, or NO_ASK.
     */
    abstract long askBehindAnOffer();
  }

  private final class Offer extends Notice {
    private final int circuit;
    @Nullable Pull pull;

    Offer(Place place, int circuit, long nextAsk) {
      super(place, nextAsk);
      this.circuit = circuit;
    }

    @Override
    boolean claim() {
      return place.claim(true);
    }

    @Override
    void accept() {
      pull = output.session().pull(circuit, place.key, place.bytes());
    }

    @Override
    void decline() {
      if (pull == null) {
        output.session().pull(circuit, place.key, 0);
      }
    }

    @Override
    boolean endsWithThisMessage() {
      return pull != null && pull.isComplete();
    }

    @Override
    boolean precedes(long ask) {
      return true;
    }

    @Override
    long askBehindAnOffer() {
      return nextAsk;
    }
  }

  private final class Ask extends Notice {
    private final long number;

    Ask(Place place, long number) {
      super(place, NO_ASK);
      this.number = number;
    }

    /**
     * An ASK claims no memory until the call's earlier messages have come. Otherwise one of those
     * would take the place that was meant for this message.
     */
    @Override
    boolean claim() {
      return place.expected.arrivals() - CallSignal.earlierMessagesOf(number) >= 0
          && place.claim(false);
    }

    @Override
    void accept() {
      output.signal(CallSignal.WANT, place.key, number);
    }

    @Override
    void decline() {
      output.signal(CallSignal.WANT, place.key, 0);
    }

    @Override
    boolean endsWithThisMessage() {
      return place.isGranted();
    }

    @Override
    boolean precedes(long ask) {
      return ask == NO_ASK
          ? nextAsk != NO_ASK
          : place.isGranted()
              && CallSignal.earlierMessagesOf(ask) != CallSignal.earlierMessagesOf(number);
    }

    /**
     * If this ASK has no answer yet, it may be for a later message than the one that is offered.
     */
    @Override
    long askBehindAnOffer() {
      return place.isGranted() ? nextAsk : number;
    }
  }
}
