package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.cuttle.worker.QuietLog;
import org.junit.jupiter.api.Test;

class MailboxTest {
  @Test
  void anUrgentMessagePassesMessagesButNeverAnEvent() {
    Queue<Runnable> executor = new ArrayDeque<>();
    Mailbox mailbox =
        new Mailbox(new Callbacks(executor::add, new QuietLog(System.getLogger("test"), () -> 0)));
    List<String> calls = new ArrayList<>();
    for (String name : List.of("a", "U1", "event", "b", "U2", "c", "U3", "event", "d", "U4")) {
      if (name.equals("event")) {
        mailbox.addEvent(() -> calls.add(name));
      } else {
        mailbox.addMessage(() -> calls.add(name), name.startsWith("U"));
      }
    }
    executor.remove().run();
    assertThat(String.join(" ", calls)).isEqualTo("U1 a event U2 U3 b c event U4 d");
  }
}
