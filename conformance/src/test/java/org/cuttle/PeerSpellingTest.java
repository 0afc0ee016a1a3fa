package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two peers have one session, under whatever names and addresses they dial each other. */
@OnEveryFabric
class PeerSpellingTest extends Rig {
  private final Recorder atA = Recorder.echoing();
  private final Recorder atB = new Recorder();

  PeerSpellingTest(Fabric fabric) {
    super(fabric);
  }

  private Messenger peer(String name, Recorder recorder, boolean behindNat) throws IOException {
    MessengerBuilder builder =
        builder(name, recorder).policy(Policy.losslessPeer()).workers(2).bind(anyPort());
    Internals.resolveWith(builder, _ -> List.of(InetAddress.ofLiteral(fabric.host())));
    if (tls) {
      builder.tls(Authority.usual().withoutHostCheck());
    }
    return start(
        behindNat
            ? builder.advertise(new Address(fabric.scheme(), name + ".outside.test", 0))
            : builder);
  }

  private Address byName(String name, Messenger messenger) {
    return new Address(fabric.scheme(), name, messenger.address().port());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aPeerThatIsDialledByNameAfterItHasDialledUsesTheSameSession(boolean behindNat)
      throws Exception {
    Messenger a = peer("a", atA, behindNat);
    Messenger b = peer("b", atB, behindNat);
    Connection toB = a.connect(b.address()).awaitConnected(PATIENCE);
    Connection accepted = atB.awaitAccepted();
    Connection toA = b.connect(byName("a.test.", a));
    CompletableFuture<RetainedMessage> early = toA.request(message(0, 10), PATIENCE);
    sendAll(toA, 1, 300, 100);
    early.get().close();
    assertThat(toA.awaitConnected(PATIENCE).peer().orElseThrow().name()).isEqualTo("a");
    toA.requestBlocking(message(300, 100_000), PATIENCE).close();
    assertThat(atA.types()).isEqualTo(range(301));
    assertThat(a.connections()).containsExactly(toB);
    assertThat(b.connections()).containsExactly(accepted);
    assertThat(b.connect(byName("a.test.", a))).isSameAs(accepted);
    assertThat(atA.events).containsExactly("connected");

    toA.close();
    atB.awaitEvents("closed", 2);
    assertThat(atB.events).containsExactly("accepted", "connected", "closed", "closed");
    assertThat(accepted.isOpen()).isFalse();
  }

  @Test
  void aPeerThatBindsAWildcardIsKnownByItsAddressOnTheRouteBetweenThem() throws Exception {
    Messenger a =
        start(
            builder("a", atA)
                .policy(Policy.losslessPeer())
                .bind(new Address(fabric.scheme(), "0.0.0.0", 0)));
    Messenger b = peer("b", atB, false);
    a.connect(b.address()).awaitConnected(PATIENCE);
    Connection accepted = atB.awaitAccepted();
    Address real = new Address(fabric.scheme(), fabric.host(), a.address().port());
    assertThat(accepted.address()).isEqualTo(real);
    assertThat(b.connect(real)).isSameAs(accepted);
  }

  @Test
  @NoEngineFailures.Expected
  void aSecondHandleClosesWhenItsWorkerFails() throws Exception {
    Messenger a = peer("a", atA, false);
    Messenger b = peer("b", atB, false);
    a.connect(b.address()).awaitConnected(PATIENCE);
    b.connect(byName("a.test", a)).awaitConnected(PATIENCE);
    Internals.postToEachWorker(
        b,
        () -> {
          throw new LinkageError("on purpose");
        });
    atB.awaitEvents("closed", 2);
    assertThat(List.of(engineFailures.take(), engineFailures.take()))
        .allMatch(LinkageError.class::isInstance);
  }

  @Test
  void twoPeersThatDialEachOtherAtOnceUnderSeveralNamesEndWithOneSession() throws Exception {
    Recorder atC = new Recorder();
    Messenger b = peer("b", atB, true);
    Messenger c = peer("c", atC, true);
    for (int type : range(3)) {
      send(b.connect(byName("c" + type + ".test", c)), type, 10);
      send(c.connect(byName("b" + type + ".test", b)), type, 10);
    }
    for (Recorder end : List.of(atB, atC)) {
      assertThat(end.awaitTypes(3)).containsExactlyInAnyOrder(0, 1, 2);
      assertThat(end.events).doesNotContain("remote reset", "reset");
    }
    assertThat(List.of(b, c)).allMatch(each -> each.connections().size() == 1);
  }
}
