package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.stream.Collectors;
import org.cuttle.transport.fault.Faults;
import org.junit.jupiter.api.Test;

@OnEveryFabric
class LanesTest extends Rig {
  private final Recorder atServer = new Recorder();
  private final Recorder atClient = new Recorder();

  LanesTest(Fabric fabric) {
    super(fabric);
  }

  @Test
  void eachKeyKeepsItsOrderAndItsLaneOnWorkersOfTheirOwn() throws Exception {
    Faults faults = new Faults(1).breakOneIn(40);
    Messenger server = start(builder("server", atServer, faults).workers(3).bind(anyPort()));
    Connection connection =
        start(builder("client", atClient).workers(3))
            .connect(server.address(), Policy.losslessClient().withLanes(3));
    for (int type : range(1600)) {
      send(connection.lane(type % 16), type, 2000);
    }
    atServer.awaitTypes(1600);

    atServer.received.stream()
        .collect(Collectors.groupingBy(each -> each.type() % 16))
        .forEach(
            (_, flow) -> {
              assertThat(flow.stream().map(Recorder.Received::type).toList())
                  .hasSize(100)
                  .isSorted();
              assertThat(flow.stream().map(Recorder.Received::connection).distinct()).hasSize(1);
            });
    assertThat(connection.lanes().stream().map(Internals::workerOf).distinct()).hasSize(3);
    assertThat(
            atServer.received.stream()
                .map(each -> Internals.workerOf(each.connection()))
                .distinct())
        .hasSize(3);
    connection.close();
    atClient.awaitEvents("closed", 3);
  }

  @Test
  void peersUseTheSameLanesWhicheverEndDials() throws Exception {
    Policy policy = Policy.losslessPeer().withLanes(2);
    Messenger one = start(builder("one", atServer).policy(policy).workers(2).bind(anyPort()));
    Messenger two = start(builder("two", atClient).policy(policy).workers(2).bind(anyPort()));
    Connection there = two.connect(one.address());
    Connection back = one.connect(two.address());
    for (int key : range(8)) {
      send(there.lane(key), key, 10);
      send(back.lane(key), key, 10);
    }
    atServer.awaitTypes(8);
    atClient.awaitTypes(8);
    assertThat(one.connections()).containsExactlyInAnyOrderElementsOf(back.lanes()).hasSize(2);
    assertThatThrownBy(() -> one.connect(two.address(), policy.withLanes(3)))
        .hasMessageContaining("has 2 lanes already");
    atServer.received.forEach(
        each -> assertThat(each.connection()).isSameAs(back.lane(each.type())));
  }
}
