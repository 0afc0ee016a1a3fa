package org.cuttle;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.cuttle.Plan.Kind;
import org.cuttle.Plan.Reading;
import org.cuttle.Plan.Stage;

/**
 * Runs the stages of a handler, or of one call of a client's, one after another. It stands for the
 * thread that blocks for their replies.
 */
final class ServiceRoutine {
  private static final long MAX_BACKOFF_NANOS = 50_000_000;

  private final List<Stage> stages;
  private final ServiceProcess process;
  private final ServiceHandler handler;
  private final List<ServiceCall> all = new ArrayList<>();

  // The rest is about the current stage.
  private int stageIndex;
  private List<ServiceCall> calls;
  private List<ServiceCall> inReadingOrder;
  private int sent;
  private int read;
  private boolean pausing;
  private long resumeNanos;
  private long retryNanos;

  /** Takes a null handler for a client's own call. */
  ServiceRoutine(List<Stage> stages, ServiceProcess process, ServiceHandler handler) {
    this.stages = stages;
    this.process = process;
    this.handler = handler;
  }

  /** Does all that needs no wait, and returns whether the last stage has ended. */
  boolean advance() {
    for (; stageIndex < stages.size(); stageIndex++, calls = null) {
      Stage stage = stages.get(stageIndex);
      if (calls == null) {
        begin(stage);
      }
      if (!process.world.hasCome(retryNanos) || !send(stage)) {
        return false;
      }
      if ((stage.sendsFirst() && sent < calls.size()) || !read(stage)) {
        return false;
      }
    }
    return true;
  }

  /** Cancels the calls that are pending, and closes the replies that were kept. */
  void close() {
    all.forEach(ServiceCall::cancel);
    all.forEach(ServiceCall::closeReply);
    letOthersSend();
  }

  /** Returns the calls that it has made so far. */
  List<ServiceCall> calls() {
    return all;
  }

  String describeStage() {
    return "stage %d of %d (%s)".formatted(stageIndex + 1, stages.size(), stages.get(stageIndex));
  }

  /**
   * Sends what it can, and returns false if it is another gather's turn. As the manual advises, the
   * requests of one gather go together, so that only one keeps parts while it still has to ask.
   */
  private boolean send(Stage stage) {
    boolean gathers =
        stage.sendsFirst() && stage.keeps() && calls.size() > 1 && sent < calls.size();
    int depth = calls.getFirst().depth;
    if (gathers && process.halfSent.getOrDefault(depth, this) != this) {
      return false;
    }
    while (sent < calls.size() && calls.get(sent).trySend()) {
      sent++;
    }
    if (gathers && sent > 0 && sent < calls.size()) {
      process.halfSent.put(depth, this);
    } else if (gathers) {
      letOthersSend();
    }
    return true;
  }

  private void letOthersSend() {
    if (process.halfSent.values().remove(this)) {
      var _ = process.world.hasCome(process.world.nowNanos + 1); // The others need another step.
    }
  }

  /** Gives up the stage's calls, and starts them again after a while. */
  private void backOff(Stage stage) {
    calls.forEach(ServiceCall::cancel);
    calls.forEach(ServiceCall::closeReply);
    begin(stage);
    retryNanos = process.world.nowNanos + process.world.random.nextLong(MAX_BACKOFF_NANOS);
  }

  private void begin(Stage stage) {
    calls = new ArrayList<>();
    for (Plan plan : stage.calls()) {
      calls.add(new ServiceCall(plan, stage.reading(), process, handler));
    }
    all.addAll(calls);
    inReadingOrder = new ArrayList<>(calls);
    if (stage.reading() == Reading.IN_REVERSE) {
      Collections.reverse(inReadingOrder);
    } else if (stage.reading() == Reading.SHUFFLED) {
      Collections.shuffle(inReadingOrder, process.world.random);
    } else if (!stage.reading().blocks() && !stage.keeps()) {
      calls.forEach(ServiceCall::closeReply);
    }
    sent = 0;
    read = 0;
  }

  private boolean read(Stage stage) {
    if (calls.getFirst().plan.kind() == Kind.STREAM) {
      return readStreams(stage);
    }
    return stage.reading().blocks() ? blockForEach(stage) : countCallbacks(stage);
  }

  private boolean readStreams(Stage stage) {
    while (!inReadingOrder.isEmpty() && inReadingOrder.getFirst().takeTurn(this)) {
      if (inReadingOrder.getFirst().isAnswered()) {
        inReadingOrder.removeFirst();
      } else if (stage.reading() == Reading.IN_TURN) {
        inReadingOrder.add(inReadingOrder.removeFirst());
      }
    }
    // Open streams take memory, so they are kept no more than replies are while one is refused.
    if (process.world.scenario.load != Scenario.Load.FEW_LARGE
        && calls.size() > 1
        && !inReadingOrder.isEmpty()
        && !inReadingOrder.getFirst().isSent()) {
      backOff(stage);
      var _ = process.world.hasCome(retryNanos);
    }
    return inReadingOrder.isEmpty();
  }

  private boolean blockForEach(Stage stage) {
    for (; read < calls.size(); read++) {
      ServiceCall next = inReadingOrder.get(read);
      if (!next.await(this)) {
        return false;
      }
      if (!pausing) {
        pausing = true;
        resumeNanos = process.world.nowNanos + stage.pauseNanos();
      }
      if (!process.world.hasCome(resumeNanos)) {
        return false;
      }
      pausing = false;
      if (!stage.keeps()) {
        next.closeReply();
      }
    }
    return true;
  }

  private boolean countCallbacks(Stage stage) {
    inReadingOrder.removeIf(ServiceCall::isAnswered);
    if (calls.size() - inReadingOrder.size() < stage.needed()) {
      return false;
    }
    inReadingOrder.forEach(ServiceCall::cancel);
    return true;
  }
}
