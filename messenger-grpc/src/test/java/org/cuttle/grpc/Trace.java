package org.cuttle.grpc;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** The callbacks of one end of a call, in order. */
class Trace {
  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();

  void add(String event) {
    events.add(event);
  }

  /** Waits for exactly these next. */
  void expect(String... wanted) throws InterruptedException {
    List<String> seen = new ArrayList<>();
    while (seen.size() < wanted.length && seen.equals(List.of(wanted).subList(0, seen.size()))) {
      seen.add(next());
    }
    assertThat(seen).as(this::describe).containsExactly(wanted);
  }

  String next() throws InterruptedException {
    return events.poll(Ends.PATIENCE_SECONDS, SECONDS);
  }

  /** Waits for an event, and passes over those before it. */
  void skipTo(String wanted) throws InterruptedException {
    for (String event = next(); !wanted.equals(event); event = next()) {
      assertThat(event)
          .as(() -> describe() + ", before " + wanted)
          .isNotNull()
          .doesNotStartWith("close");
    }
  }

  /** Returns the description that heads the message of a failed assertion. */
  String describe() {
    return "the events of a call";
  }

  boolean isEmpty() {
    return events.isEmpty();
  }

  static String nameOf(String message) {
    return message.length() > 20 ? message.length() + " bytes" : message;
  }
}
