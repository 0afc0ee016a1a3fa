package org.cuttle;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeoutException;

/**
 * One end of a generated stream, as a blocking thread would use it. In each turn it sends a piece
 * and then reads one, so both ends send before either reads. It polls only when it waits for the
 * next piece, and after a wait it acts only when its listener has been called.
 */
final class ServiceStream {
  private final ServiceCall call;
  private final ServiceProcess process;
  private final MessageStream stream;
  private final boolean isCaller;
  private final List<Integer> outgoing;
  private final List<Integer> incoming;
  private final List<RetainedMessage> kept = new ArrayList<>();
  private boolean ready = true;
  private boolean ended;
  private String waitsTo = "has not had its turn";
  private int turn;
  private int sent;

  ServiceStream(ServiceCall call, ServiceProcess process, MessageStream stream, boolean isCaller) {
    this.call = call;
    this.process = process;
    this.stream = stream;
    this.isCaller = isCaller;
    Plan.Pieces pieces = call.plan.pieces();
    this.outgoing = isCaller ? pieces.up() : pieces.down();
    this.incoming = isCaller ? pieces.down() : pieces.up();
    stream.onReady(() -> ready = true);
  }

  /**
   * Returns whether the turn is over. The last turn waits for the other end to finish.
   *
   * @param reader stands for the thread
   * @throws BackPressureException if the request that opens the stream was pushed back
   */
  boolean takeTurn(Object reader) throws BackPressureException {
    if (!ready || ended) {
      return ended;
    }
    try {
      ready =
          turn < Math.max(outgoing.size(), incoming.size()) ? send() && read(reader) : end(reader);
    } catch (BackPressureException e) {
      throw e;
    } catch (IOException | TimeoutException e) {
      process.world.checks.onCallFailed(call, e);
      close();
    }
    if (ready) {
      turn++;
      waitsTo = "is between turns";
    }
    return ready;
  }

  boolean hasEnded() {
    return ended;
  }

  void close() {
    ended = true;
    kept.forEach(process::letGo);
    kept.clear();
    stream.close();
  }

  String whereItWaits() {
    return ended ? "has ended" : waitsTo;
  }

  private boolean send() throws IOException, TimeoutException {
    if (sent > turn || sent == outgoing.size()) {
      return true;
    }
    waitsTo = "waits to send piece " + sent;
    SendResult result =
        stream.send(new Envelope(sent).data(Noise.slice(call.id + sent, outgoing.get(sent))));
    if (result == SendResult.CLOSED) {
      for (RetainedMessage unread; (unread = stream.poll()) != null; ) {
        unread.close(); // The poll after the last of these throws the cause.
      }
      throw new IOException("The stream ended before all its pieces were sent");
    }
    sent += result == SendResult.ACCEPTED ? 1 : 0;
    return result == SendResult.ACCEPTED;
  }

  private boolean read(Object reader) throws IOException, TimeoutException {
    if (turn >= incoming.size()) {
      return true;
    }
    waitsTo = "waits to read piece " + turn;
    RetainedMessage piece = stream.poll();
    if (piece == null) {
      Internals.await(stream, reader);
      return false;
    }
    process.world.checks.onReceived(call, piece, turn, call.id + turn, incoming.get(turn));
    process.world.tally.add(ServiceTally.Event.PIECES);
    // A throttle is there to stop a reader that keeps more than it allows.
    if (call.plan.pieces().kept() && process.member.throttle() == 0) {
      kept.add(process.hold(piece));
    } else {
      piece.close();
    }
    return true;
  }

  /** The caller finishes first, since the handler's finish ends the call. */
  private boolean end(Object reader) throws IOException, TimeoutException {
    waitsTo = "waits for the other end to finish";
    if (isCaller) {
      stream.finish();
    }
    if (stream.poll() != null) {
      throw new AssertionError("A piece too many came on " + call);
    }
    if (!stream.isFinished()) {
      Internals.await(stream, reader);
      return false;
    }
    stream.finish();
    close();
    return true;
  }
}
