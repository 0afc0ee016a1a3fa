package org.cuttle.internal.connection;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.BackPressureException;
import org.cuttle.Batch;
import org.cuttle.Connection;
import org.cuttle.Envelope;
import org.cuttle.RegionHandle;
import org.cuttle.SendResult;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.NeverSent;
import org.cuttle.internal.message.OutgoingMessage;
import org.cuttle.internal.region.Lane;
import org.cuttle.internal.region.Publications;
import org.cuttle.internal.region.RangeList;
import org.cuttle.internal.region.RegionServer;
import org.cuttle.internal.region.Transfer;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.ReceiveWindow;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Connects one connection to the code for published regions, in both directions. It submits this
 * end's batches of gets and puts to a {@link Lane}, and passes the peer's requests about this end's
 * regions to a {@link RegionServer}. The lane and the server are each made when first needed. Only
 * the connection's worker may call it, except where a method says otherwise.
 */
public final class Regions extends ConnectionPart {
  /** A request whose key is being got ready is looked at again after this long. */
  private static final long PREPARE_NANOS = 1_000_000;

  private final AsyncConnection connection;
  private final Publications publications;
  private final Replies replies;

  /** This object's lock guards changes to these two. */
  private volatile @Nullable Lane lane;

  private volatile @Nullable Regions original;

  /** Whether the worker has told the lane which link the session has. */
  private boolean isLaneTold;

  private @Nullable Serving serving;
  private @Nullable FramedLink link;

  /**
   * Only a lossless session uses keys. A revocation may have to close the link, and any other
   * session would lose messages by that.
   */
  private boolean usesKeys;

  Regions(AsyncConnection connection, Publications publications) {
    super(connection.status);
    this.connection = connection;
    this.publications = publications;
    this.replies = connection.replies;
  }

  /**
   * Submits a batch, which {@code message} is to follow if there is one. Any thread may call it.
   */
  CompletableFuture<Void> submit(
      RegionHandle region,
      Batch batch,
      boolean isPut,
      long timeoutNanos,
      @Nullable Envelope message) {
    List<Lane> lanes = new ArrayList<>(List.of(lane()));
    for (Connection each : connection.lanes()) {
      Lane other = ((AsyncConnection) each).regions.lane();
      if (!lanes.contains(other)) {
        lanes.add(other);
      }
    }
    Transfer transfer =
        new Transfer(
            status,
            lanes,
            requireNonNull(region),
            (RangeList) batch,
            isPut,
            message != null,
            timeoutNanos);
    IOException objection;
    try {
      objection = admit(transfer, lanes.getFirst().count(), message);
    } catch (RuntimeException | Error e) {
      lanes.getFirst().uncount();
      throw e;
    }
    if (objection == null) {
      transfer.start();
    } else {
      transfer.refuse(objection);
    }
    return transfer.future();
  }

  /** Takes one of the peer's requests about a region. */
  void onRequest(MessageDescriptor request, ReceiveWindow window) {
    serving = serving == null ? new Serving() : serving;
    serving.onRequest(request, window);
  }

  /** Takes a REVOKE. */
  void onRevoke(long number) {
    Lane known = lane;
    if (known == null || known.tryToGiveUpKey(number)) {
      replies.output.signal(CallSignal.REVOKED, 0, number);
    }
  }

  /** Takes a REVOKED. */
  void onRevoked(long number) {
    if (serving != null) {
      serving.server.onRevoked(number);
    }
  }

  /** Says which link the session has, if any. */
  public void setLink(@Nullable FramedLink next, boolean isLossless) {
    link = next;
    usesKeys = isLossless;
    isLaneTold = false;
    tellLane();
  }

  /** Goes on with whatever was waiting for room. */
  public void review() {
    if (serving != null) {
      serving.resume();
    }
    Lane known = lane;
    if (known != null) {
      tellLane();
      known.review();
    }
  }

  /** Returns whether a batch that this end has submitted is still under way. */
  public boolean isBusy() {
    Lane known = lane;
    return known != null && !known.isIdle();
  }

  public int deadlineCount() {
    Lane known = lane;
    return known == null ? 0 : known.size();
  }

  /** Fails the batches that are past their deadlines, and returns the earliest of the rest. */
  public long expire(long nowNanos) {
    Lane known = lane;
    return known == null ? Timer.NEVER : known.expire(nowNanos);
  }

  public void describeWaits(List<String> waits) {
    Lane known = lane;
    if (known != null) {
      known.describeWaits(waits);
    }
    if (serving != null && !serving.waiting.isEmpty()) {
      waits.add("the peer's gets and puts wait for room for their replies");
    }
  }

  public void onSessionEnded(IOException cause) {
    publications.onSessionEnded(status);
    Lane known = lane;
    if (known != null) {
      known.onSessionEnded(cause);
    }
    supervisor.requestReview(); // The review drops the peer's requests that wait.
  }

  /** The connection has become an alias, so its regions and its batches go to the original. */
  public void mergeInto(Regions next) {
    Lane known;
    synchronized (this) {
      original = next;
      known = lane;
    }
    publications.onMerged(status, next.status);
    if (known != null) {
      known.mergeInto(next.lane());
    }
  }

  /** Returns why a transfer cannot start, or else queues its message and returns null. */
  private @Nullable IOException admit(Transfer transfer, int count, @Nullable Envelope message) {
    IOException objection = transfer.objection();
    if (objection != null) {
      return objection;
    }
    // A peer that is draining still waits for its own requests, whose handlers here may need its
    // regions.
    IOException refusal = connection.requests.refusal();
    if (refusal != null && messenger.workers().handling().depth() == 0 && replies.served.isIdle()) {
      return refusal;
    }
    int most = messenger.settings().maxPendingRequests;
    if (count > most) {
      return new BackPressureException(
          transfer.explain(most + " batches are under way (maxPendingRequests)"));
    }
    SendResult result =
        !status.isOpen()
            ? SendResult.CLOSED
            : message == null ? SendResult.ACCEPTED : connection.send(message, transfer);
    return switch (result) {
      case ACCEPTED -> null;
      case CLOSED ->
          NeverSent.mark(status.explainClosed(transfer.explain("the connection is closed")));
      case BACK_PRESSURED -> {
        int circuit = OutgoingMessage.of(requireNonNull(message)).messageCircuit();
        yield new BackPressureException(
            transfer.explain(
                "its message cannot be sent, because "
                    + connection.outbox.describeRefusal(circuit)));
      }
    };
  }

  /** Returns the lane of the connection that has the session. Any thread may call it. */
  private Lane lane() {
    if (original == null && lane == null) {
      synchronized (this) {
        if (original == null && lane == null) {
          lane = new Lane(status, connection.requests, connection.outbox, replies.output);
          supervisor.requestReview();
        }
      }
    }
    Regions next = original;
    return next != null ? next.lane() : requireNonNull(lane);
  }

  private void tellLane() {
    Lane known = lane;
    if (known != null && !isLaneTold) {
      isLaneTold = true;
      known.setLink(link, usesKeys && link != null ? link.directAccess() : null);
    }
  }

  /**
   * Serves the peer's requests about regions, in the order of their arrival. A request that cannot
   * be served yet waits in this object's own queue and not in the inbox, so it never waits for the
   * dispatcher.
   */
  private final class Serving {
    final RegionServer server = new RegionServer(status, publications, replies, connection.outbox);
    final MessageQueue waiting = new MessageQueue(connection);
    private final Timer prepared = worker.newTimer(supervisor::requestReview);

    void onRequest(MessageDescriptor request, ReceiveWindow window) {
      if (waiting.isEmpty() && isReady(request, status.epoch(), false)) {
        server.serve(request, new ServedCall().of(request, status.epoch()), keyedLink());
      } else {
        replies.served.onQueued(request);
        waiting.add(request, window, status.epoch());
      }
    }

    void resume() {
      while (!waiting.isEmpty() && isReady(waiting.peek(), waiting.peekEpoch(), true)) {
        HeldMessage request = waiting.remove();
        try {
          if (replies.served.begin(request.call(), true) && isLive(request.epoch())) {
            server.serve(request.descriptor(), request.call(), keyedLink());
          }
        } finally {
          request.release();
        }
      }
    }

    private boolean isReady(MessageDescriptor request, int epoch, boolean hasWaited) {
      if (isLive(epoch) && server.mustWait(request, keyedLink())) {
        prepared.fireBy(worker.nowNanos() + PREPARE_NANOS);
        return false;
      }
      return replies.canAnswer(request, epoch, hasWaited);
    }

    private boolean isLive(int epoch) {
      return epoch == status.epoch() && status.takesReplies();
    }

    private @Nullable FramedLink keyedLink() {
      return usesKeys ? link : null;
    }
  }
}
