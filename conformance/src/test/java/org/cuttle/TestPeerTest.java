package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

class TestPeerTest {
  private static final Duration SECOND = Duration.ofSeconds(1);

  @Test
  void itShowsRepliesFailuresAndOtherMessagesAndStartsNoThread() throws Exception {
    Set<Thread> before = Thread.getAllStackTraces().keySet();
    try (TestPeer peer = new TestPeer()) {
      Message request = peer.request(Rig.message(1, 4 << 20).context("user", "a"), SECOND);
      assertThat(request.context()).containsEntry("user", "a");
      assertThatThrownBy(() -> peer.replyTo(request)).hasMessage("That request has no answer");
      request.replier().replyBlocking(Envelope.of(request), SECOND);
      assertThat(peer.replyTo(request))
          .matches(Rig::isIntact)
          .extracting(reply -> reply.data().length())
          .isEqualTo(4 << 20);

      Message bad = peer.request(new Envelope(2), SECOND);
      bad.fail(3, "no");
      assertThat(assertThrows(RequestFailedException.class, () -> peer.replyTo(bad)).code())
          .isEqualTo(3);

      Message message = peer.message(Rig.message(4, 10));
      message.connection().forward(message);
      assertThat(peer.received()).extracting(Message::type).containsExactly(4);
      assertThat(Thread.getAllStackTraces().keySet())
          .filteredOn(thread -> thread.getName().startsWith("cuttle"))
          .isSubsetOf(before);
    }
  }

  @Test
  void itCancelsAndMovesTheClock() {
    try (TestPeer peer = new TestPeer()) {
      Message late = peer.request(new Envelope(1), Duration.ofHours(1));
      Message cancelled = peer.request(new Envelope(2), Duration.ofHours(1));
      peer.cancel(cancelled);
      peer.advance(Duration.ofMinutes(59));
      assertThat(List.of(late, cancelled))
          .extracting(Message::isCancelled)
          .containsExactly(false, true);
      peer.advance(Duration.ofMinutes(2));
      assertThat(late.isCancelled()).isTrue();
      assertThrows(TimeoutException.class, () -> peer.replyTo(late));
    }
  }

  @Test
  void aHandlerMayBlockOnAStream() throws Exception {
    try (TestPeer peer = new TestPeer()) {
      Message request =
          peer.stream(
              new Envelope(0),
              SECOND,
              Rig.range(20).stream().map(type -> Rig.message(type, 1 << 20)).toList());
      MessageStream stream = request.stream();
      for (RetainedMessage next; (next = stream.receive()) != null; ) {
        try (RetainedMessage message = next) {
          stream.sendBlocking(Envelope.of(message));
        }
      }
      stream.finish();
      assertThat(peer.repliesTo(request))
          .allMatch(Rig::isIntact)
          .extracting(Message::type)
          .isEqualTo(Rig.range(20));
    }
  }
}
