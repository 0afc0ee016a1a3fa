package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicReference;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * One suite for every kind of group. Each datagram is awaited before the next, so that none is
 * lost.
 */
@Tag("verbs")
@Tag("group")
class GroupTest extends GroupRig {
  private final Ear nearEar = new Ear();
  private final Ear farEar = new Ear();

  @Test
  void carriesEverySizeUpToTheMtuToEveryMemberAndRefusesMore() throws Exception {
    Ear third = new Ear();
    far().join(segment.group, farEar);
    near().join(segment.group, third);
    Messenger messenger = near();
    Group group = messenger.join(segment.group, nearEar);
    int most = group.maxDataBytes();
    assertThat(most).isEqualTo((segment == Segment.SOFT_ROCE ? 4096 : 1472) - DatagramHeader.BYTES);
    for (int size : List.of(0, 1, 256, 257, most)) {
      assertThat(group.publish(size, payload(size, size))).isEqualTo(SendResult.ACCEPTED);
      assertThat(List.of(farEar.types.take(), third.types.take())).containsOnly(size);
    }
    assertThatThrownBy(() -> group.publish(new Envelope(0).context("trace", "7")))
        .hasMessageContaining("a datagram carries no context. Put the values in its data.");
    assertThatThrownBy(() -> group.publish(0, new byte[most + 1]))
        .hasMessageContaining("MTU allows " + most);
    assertThat(count(messenger, Counter.DATAGRAMS_TOO_LARGE)).isOne();
  }

  @Test
  void aMemberCanBeAnsweredAlone() throws Exception {
    Ear bystander = new Ear();
    near().join(segment.group, bystander);
    Group asker = near().join(segment.group, nearEar);
    Group answerer = far().join(segment.group, farEar);
    asker.publish(message(1, 10));
    assertThat(farEar.types.take()).isOne();
    answerer.send(farEar.lastSender, message(2, 300));
    assertThat(nearEar.types.take()).isEqualTo(2);
    asker.send(nearEar.lastSender, message(3, 10));
    assertThat(farEar.types.take()).isEqualTo(3);
    asker.publish(message(4, 10));
    assertThat(List.of(bystander.types.take(), bystander.types.take())).containsExactly(1, 4);
  }

  @Test
  void noSubscriberCanChangeWhatAnotherSees() throws Exception {
    Messenger messenger = far();
    BlockingQueue<RetainedDatagram> kept = new LinkedBlockingQueue<>();
    AtomicReference<Datagram> smuggled = new AtomicReference<>();
    messenger.join(
        segment.group,
        (group, datagram) -> {
          datagram.readLong();
          datagram.retain().close();
          smuggled.set(datagram);
          group.close();
          throw new IllegalStateException("a subscriber's bug");
        });
    for (int _ : range(3)) {
      messenger.join(segment.group, (_, datagram) -> kept.add(datagram.retain()));
    }
    messenger.join(segment.group, farEar);
    long idle = count(messenger, Counter.BLOCKS_IN_USE);
    Group group = near().join(segment.group, nearEar);
    group.publish(message(1, 100));
    assertThat(farEar.types.take()).isOne();
    assertThat(count(messenger, Counter.BLOCKS_IN_USE))
        .as("one copy for three keepers")
        .isEqualTo(idle + 1);
    assertThat(count(messenger, Counter.DATAGRAMS_RECEIVED)).isOne();
    assertThatThrownBy(smuggled.get()::length).hasMessageContaining("only during its callback");

    List<RetainedDatagram> first = List.of(kept.take(), kept.take(), kept.take());
    for (int type = 2; type < 300; type++) { // Enough to reuse every receive buffer.
      group.publish(message(type, 100));
      farEar.types.take();
      for (int _ : range(3)) {
        kept.take().close();
      }
    }
    for (RetainedDatagram each : first) {
      byte[] bytes = new byte[100];
      assertThat(each.position()).isZero();
      each.read(bytes).position(0).readInt();
      each.close();
      assertThat(bytes).isEqualTo(payload(1, 100));
      assertThatThrownBy(each::close).hasMessageContaining("closed already");
    }
    await("the last release", () -> count(messenger, Counter.BLOCKS_IN_USE) == idle);
  }

  @Test
  void aSubscriberThatKeepsTooMuchAloneMissesDatagrams() throws Exception {
    Messenger messenger = far();
    Queue<RetainedDatagram> hoard = new ConcurrentLinkedQueue<>();
    messenger.join(
        segment.group, (_, datagram) -> range(4096).forEach(_ -> hoard.add(datagram.retain())));
    messenger.join(segment.group, farEar);
    Group group = near().join(segment.group, nearEar);
    for (int type : range(3)) {
      group.publish(message(type, 1000));
      assertThat(farEar.types.take()).isEqualTo(type);
    }
    assertThat(count(messenger, Counter.DATAGRAMS_DROPPED)).isEqualTo(2);
    assertThat(hoard).hasSize(4096).allSatisfy(RetainedDatagram::close);
  }

  @Test
  void gapsRepeatsDamageAndForeignPacketsAreCountedAndNeverDelivered() throws Exception {
    Messenger messenger = far();
    messenger.join(segment.group, farEar);
    start(member(segment.near).cluster("staging"))
        .join(segment.group, nearEar)
        .publish(message(9, 1));
    await("the other cluster's", () -> count(messenger, Counter.DATAGRAMS_FOREIGN) == 1);

    Messenger forger = near();
    Group raw = forger.join(segment.group, nearEar);
    int number =
        DatagramHeader.groupNumber(
            "default", new InetSocketAddress(raw.address().host(), raw.address().port()));
    DatagramHeader header = new DatagramHeader(number, 77, false);
    int[][] sequenceAndFlippedByte = {{0, -1}, {3, -1}, {3, -1}, {2, -1}, {4, 20}, {4, 0}, {5, -1}};
    for (int[] each : sequenceAndFlippedByte) {
      ByteBuffer out = ByteBuffer.allocate(DatagramHeader.BYTES).order(LITTLE_ENDIAN);
      header.write(out, each[0], each[0], 0, 0, new Checksum());
      if (each[1] >= 0) {
        out.put(each[1], (byte) ~out.get(each[1]));
      }
      Internals.sendRaw(forger, raw, out.array());
    }
    assertThat(List.of(farEar.types.take(), farEar.types.take(), farEar.types.take()))
        .containsExactly(0, 3, 5);
    assertThat(messenger.counters())
        .containsAllEntriesOf(
            Map.of(
                Counter.DATAGRAMS_MISSED,
                3L,
                Counter.DATAGRAMS_DROPPED,
                2L,
                Counter.DATAGRAMS_CORRUPT,
                1L,
                Counter.DATAGRAMS_FOREIGN,
                2L));
  }

  @Test
  void aMemberThatLeavesHearsNoMoreAndMayComeBack() throws Exception {
    Messenger messenger = far();
    Group publisher = near().join(segment.group, nearEar);
    for (int type : range(5)) {
      Group group = messenger.join(segment.group, farEar);
      publisher.publish(message(type, 1));
      assertThat(farEar.types.take()).isEqualTo(type);
      group.publish(message(-type, 1));
      group.close();
      assertThat(nearEar.types.take()).as("what it published just before it left").isEqualTo(-type);
      assertThat(group.publish(message(0, 1))).isEqualTo(SendResult.CLOSED);
    }
    assertThat(farEar.types).isEmpty();
  }

  @Test
  void aBadGroupIsNamed() throws Exception {
    Messenger messenger = start(member("192.0.2.99"));
    assertThatThrownBy(() -> messenger.join(Address.parse("udp://127.0.0.1:7"), nearEar))
        .hasMessageContaining("is not a group");
    assertThatThrownBy(() -> messenger.join(Address.parse("239.1.1.1:7"), nearEar))
        .hasMessageContaining("Write udp:// or rdma://");
    assertThatThrownBy(() -> messenger.join(segment.group, nearEar))
        .hasMessageContaining("no interface that is up has the address 192.0.2.99");
  }

  @Test
  void aMemberThatWasForgottenCanBeAnsweredOnceItIsHeardAgain() throws Exception {
    Group asker = near().join(segment.group, nearEar);
    Messenger far = far();
    Group answerer = far.join(segment.group, farEar);
    asker.publish(message(1, 10));
    farEar.types.take();
    Member kept = farEar.lastSender;
    Internals.forgetMembers(far, answerer);
    asker.publish(message(2, 10));
    farEar.types.take();
    answerer.send(kept, message(3, 10));
    assertThat(nearEar.types.take()).isEqualTo(3);
  }
}
