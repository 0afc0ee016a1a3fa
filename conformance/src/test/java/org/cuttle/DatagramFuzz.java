package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.DatagramHeader;
import org.cuttle.transport.memory.InMemoryNetwork;

/** Packets for a member of a group. Most have their magic number, group and checksum made right. */
final class DatagramFuzz {
  private static final SteppedMessenger MEMBER =
      new SteppedMessenger(
          Messenger.builder("member")
              .transport(new InMemoryNetwork())
              .sourceAddress(InetAddress.getLoopbackAddress()));
  private static final Address ADDRESS = Address.parse("mem://239.1.1.1:1");

  private static final int NUMBER =
      DatagramHeader.groupNumber("default", new InetSocketAddress(ADDRESS.host(), ADDRESS.port()));

  private DatagramFuzz() {}

  static void run(byte[] input) {
    Script script = new Script(input);
    List<RetainedDatagram> kept = new ArrayList<>();
    Group group;
    try {
      group =
          Internals.join(
              MEMBER.messenger,
              ADDRESS,
              datagram -> kept.add(datagram.retain()),
              () -> SteppedMessenger.settle(MEMBER));
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
    while (script.hasMore()) {
      boolean mended = script.next() % 4 != 0;
      ByteBuffer packet = ByteBuffer.wrap(script.take(script.next())).order(LITTLE_ENDIAN);
      if (mended && packet.capacity() >= DatagramHeader.BYTES) {
        packet.putInt(0, 0x445443C0).putInt(8, NUMBER).put(35, (byte) 1);
        packet.putInt(4, new Checksum().of(packet, 8, packet.capacity() - 8));
      }
      Internals.sendRaw(MEMBER.messenger, group, packet.array());
      SteppedMessenger.settle(MEMBER);
    }
    for (RetainedDatagram datagram : kept) {
      Fuzz.check(
          datagram.toArray().length <= input.length - DatagramHeader.BYTES, "a datagram has grown");
      datagram.close();
    }
    group.close();
    SteppedMessenger.finish(MEMBER);
  }
}
