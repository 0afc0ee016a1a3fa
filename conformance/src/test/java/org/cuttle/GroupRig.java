package org.cuttle;

import java.io.IOException;
import java.net.InetAddress;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.memory.InMemoryNetwork;

/** Starts members on both sides of a {@link Segment}. */
abstract class GroupRig extends Rig {
  final Segment segment = Segment.HERE;
  final InMemoryNetwork network = new InMemoryNetwork();

  /** A subscriber that notes the type of each intact datagram from another member. */
  static final class Ear implements Subscriber {
    final BlockingQueue<Integer> types = new LinkedBlockingQueue<>();
    volatile Member lastSender;

    @Override
    public void onDatagram(Group group, Datagram datagram) {
      if (!datagram.sender().isSelf()) {
        lastSender = datagram.sender();
        types.add(
            Arrays.equals(datagram.toArray(), payload(datagram.type(), datagram.length()))
                ? datagram.type()
                : Integer.MIN_VALUE);
      }
    }
  }

  GroupRig() {
    super(Fabric.TCP);
  }

  MessengerBuilder member(String source) {
    return builder("member", (_, _) -> {}, network).sourceAddress(InetAddress.ofLiteral(source));
  }

  Messenger near() throws IOException {
    return start(member(segment.near));
  }

  Messenger far() {
    return segment.onFarSide(() -> start(member(segment.far)));
  }

  static long count(Messenger messenger, Counter counter) {
    return messenger.counters().get(counter);
  }
}
