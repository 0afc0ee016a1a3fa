package org.cuttle;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeoutException;

/**
 * One end of a stream in a {@link Simulation}. It acts only when its listener has been called, so a
 * lost wake-up leaves it stuck. The handler's end finishes after it has read everything, so a call
 * that ends well has lost nothing in either direction.
 */
final class SimulatedStream {
  private final Simulation world;
  private final Ledger.Entry call;
  private final MessageStream stream;
  private final boolean isCaller;
  private boolean ready;
  private int sent;
  private int received;

  SimulatedStream(Simulation world, Ledger.Entry call, MessageStream stream, boolean isCaller) {
    this.world = world;
    this.call = call;
    this.stream = stream;
    this.isCaller = isCaller;
    stream.onReady(() -> ready = true);
  }

  @Override
  public String toString() {
    return "%s of call %d: sent %d, received %d"
        .formatted(isCaller ? "caller" : "handler", call.id, sent, received);
  }

  boolean isReady() {
    return ready;
  }

  /** Returns whether it has ended. */
  boolean step(boolean reads) {
    ready = !reads && ready;
    try {
      List<Integer> outgoing = isCaller ? call.callersSizes : call.handlersSizes;
      while (sent < outgoing.size()
          && stream.send(new Envelope(sent).data(Ledger.data(call.id + sent, outgoing.get(sent))))
              == SendResult.ACCEPTED) {
        sent++;
      }
      if (isCaller && sent == outgoing.size()) {
        stream.finish();
      }
      List<Integer> incoming = isCaller ? call.handlersSizes : call.callersSizes;
      for (RetainedMessage next; reads && (next = stream.poll()) != null; received++) {
        try (RetainedMessage message = next) {
          world.ledger.require(
              message.type() == received
                  && message
                      .data()
                      .asByteBuffer()
                      .equals(Ledger.data(call.id + received, incoming.get(received))),
              "a stream's message is wrong",
              call);
          world.ledger.streamed++;
          world.ledger.note(call.id, received, world.nowNanos);
        }
      }
      if (!stream.isFinished() || (!isCaller && sent < outgoing.size())) {
        return false;
      }
      world.ledger.require(received == incoming.size(), "a stream ended early", call);
      stream.finish();
      end(null);
    } catch (IOException | TimeoutException e) {
      end(e);
    } catch (ProcessFaults.Injected sendThrew) {
      ready = true;
      return false;
    }
    return true;
  }

  void abort() {
    call.mayExpire = true;
    end(new IOException("aborted"));
  }

  private void end(Exception failure) {
    try {
      stream.close();
    } catch (ProcessFaults.Injected noFailureWasSent) {
      call.reply.cancel(false);
    }
    if (isCaller && failure == null) {
      call.reply.complete(null);
    } else if (isCaller) {
      call.reply.completeExceptionally(failure);
    }
  }
}
