package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.frame.Checksum;
import org.cuttle.frame.DatagramHeader;
import org.cuttle.transport.memory.InMemoryNetwork;

/** Packets for a member of a group. Most have their magic number, group and checksum made right. */
final class DatagramFuzz {
  private static final SteppedMessenger MEMBER =
      new SteppedMessenger(
          Messenger.builder("member")
              .transport(new InMemoryNetwork())
              .sourceAddress(InetAddress.getLoopbackAddress()));
  private static final Address ADDRESS = Address.parse("mem://239.1.1.1:1");

  private DatagramFuzz() {}

  static void run(byte[] input) {
    Script script = new Script(input);
    Membership membership =
        new Membership(MEMBER.station, ADDRESS, "mem", new InetSocketAddress(ADDRESS.literal(), 1));
    List<RetainedDatagram> kept = new ArrayList<>();
    membership.reception.add(new Group(membership, (_, datagram) -> kept.add(datagram.retain())));
    MEMBER.station.worker.post(membership::start);
    SteppedMessenger.settle(MEMBER);
    while (script.hasMore()) {
      boolean mended = script.next() % 4 != 0;
      ByteBuffer packet = ByteBuffer.wrap(script.take(script.next())).order(LITTLE_ENDIAN);
      if (mended && packet.capacity() >= DatagramHeader.BYTES) {
        packet.putInt(0, 0x445443C0).putInt(8, membership.number).put(35, (byte) 1);
        packet.putInt(4, new Checksum().of(packet, 8, packet.capacity() - 8));
      }
      MEMBER.station.worker.post(
          () -> {
            try {
              membership.joinedEndpoint().claim().put(packet.array());
              membership.joinedEndpoint().send(null, packet.capacity());
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
      SteppedMessenger.settle(MEMBER);
    }
    for (RetainedDatagram datagram : kept) {
      Fuzz.check(
          datagram.toArray().length <= input.length - DatagramHeader.BYTES, "a datagram has grown");
      datagram.close();
    }
    membership.requestEnd();
    SteppedMessenger.finish(MEMBER);
  }
}
