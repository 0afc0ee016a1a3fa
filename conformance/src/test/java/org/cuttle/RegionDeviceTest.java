package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;
import static org.cuttle.PublishedRegion.Access.READ;
import static org.cuttle.PublishedRegion.Access.READ_WRITE;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.VerbsSpy;
import org.cuttle.rdma.WorkRequest;
import org.cuttle.rdma.verbs.Abi;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an RDMA device is asked to do for gets and puts, and what it refuses. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#rdma")
@Tag("verbs")
class RegionDeviceTest extends RegionRig {
  private final Recorder atOwner = new Recorder();
  private VerbsSpy ownersDevice;
  private VerbsSpy clientsDevice;
  private Messenger owner;
  private Messenger client;
  private Connection connection;
  private Connection accepted;

  RegionDeviceTest(Fabric fabric) {
    super(fabric);
    simulated.become(Personality.PLAIN);
  }

  @Test
  void theOwnerPostsNothingAndHandlesNothingForAGetOrAPut() throws Exception {
    connect();
    RegisteredMemory pool = noise(owner, 1, MIB);
    RegisteredMemory local = zeroes(client, MIB);
    RegionHandle handle = pool.publish(accepted, READ_WRITE).handle();
    int[] pages = shuffled(64, 1);
    Batch batch = local.newBatch().addPages(16 * KIB, pages, pages);
    connection.get(handle, batch, PATIENCE).get();
    local.asSegment().fill((byte) 0);

    try (AutoCloseable _ = holdWorker(accepted)) {
      ownersDevice.takeDoorbells();
      clientsDevice.takeDoorbells();
      connection.get(handle, batch, PATIENCE).get();
      connection.put(handle, batch, PATIENCE).get();
      assertThat(ownersDevice.takeDoorbells()).isEmpty();
    }

    assertSame(local, pool);
    List<WorkRequest> posted =
        clientsDevice.takeDoorbells().stream().flatMap(List::stream).toList();
    assertThat(posted).filteredOn(each -> each.opcode() == Abi.IBV_WR_RDMA_READ).hasSize(64);
    assertThat(posted).filteredOn(each -> each.opcode() == Abi.IBV_WR_RDMA_WRITE).hasSize(64);
    assertThat(connection.counters()).containsEntry(Counter.BYTES_COPIED, 0L);
    assertThat(atOwner.count).hasValue(0);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aBatchSurvivesItsQueuePairFailingHalfWay(boolean isPut) throws Exception {
    connect();
    RegisteredMemory pool = isPut ? zeroes(owner, 2 * MIB) : noise(owner, 1, 2 * MIB);
    RegisteredMemory local = isPut ? noise(client, 1, 2 * MIB) : zeroes(client, 2 * MIB);
    RegionHandle handle = pool.publish(accepted, READ_WRITE).handle();
    int[] pages = shuffled(64, 1);
    Batch batch = local.newBatch().addPages(32 * KIB, pages, pages);

    clientsDevice.failAfter(MIB);
    (isPut ? connection.put(handle, batch, PATIENCE) : connection.get(handle, batch, PATIENCE))
        .get();

    assertSame(local, pool);
    assertThat(connection.reconnects()).isPositive();
  }

  @Test
  void aKeyThatIsKeptAfterARevocationReachesNothing() throws Exception {
    connect();
    RegisteredMemory pool = zeroes(owner, 4 * KIB);
    PublishedRegion region = pool.publish(accepted, READ_WRITE);
    connection.put(region.handle(), whole(noise(client, 1, 4 * KIB)), PATIENCE).get();
    WorkRequest write =
        clientsDevice.takeDoorbells().stream()
            .flatMap(List::stream)
            .filter(each -> each.opcode() == Abi.IBV_WR_RDMA_WRITE)
            .findFirst()
            .orElseThrow();
    region.close();
    pool.asSegment().fill((byte) 0);
    assertThat(fateOf(connection, 0, 10)).isEqualTo(Fate.ACKNOWLEDGED);

    CompletableFuture.runAsync(() -> clientsDevice.replay(write), connection::execute).get();

    OneSidedTest.awaitRefusal(clientsDevice, connection);
    assertZero(pool);
    assertThat(fateOf(connection, 1, 10)).isEqualTo(Fate.ACKNOWLEDGED);
  }

  @Test
  void largeMessagesAndGetsDivideTheReadsOfOneLink() throws Exception {
    connect();
    RegisteredMemory pool = noise(owner, 1, MIB);
    RegisteredMemory local = zeroes(client, MIB);
    RegionHandle handle = pool.publish(accepted, READ).handle();

    CompletableFuture<Void> messages = async(() -> sendAll(accepted, 0, 8, MIB));
    do {
      connection.get(handle, whole(local), PATIENCE).get();
    } while (connection.counters().get(Counter.MESSAGES_RECEIVED) < 9);

    messages.get();
    assertSame(local, pool);
    assertThat(connection.reconnects()).isZero();
  }

  private void connect() throws Exception {
    ownersDevice = new VerbsSpy(verbs());
    clientsDevice = new VerbsSpy(verbs());
    owner = start(builder("server", atOwner, ownersDevice.provider()).bind(anyPort()));
    client = start(builder("client", new Recorder(), clientsDevice.provider()));
    connection = client.connect(owner.address());
    accepted = atOwner.awaitAccepted();
  }
}
