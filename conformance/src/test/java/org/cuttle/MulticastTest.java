package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What only a real network shows of groups. */
@Tag("device")
@Tag("group")
class MulticastTest extends GroupRig {
  /** Another process, which five times joins, hears 20 datagrams, says so, and leaves. */
  public static void main(String[] args) throws Exception {
    Segment segment = Segment.HERE;
    try (Messenger messenger =
        Messenger.builder("visitor")
            .sourceAddress(InetAddress.ofLiteral(segment.far))
            .handshakeTimeout(PATIENCE)
            .start()) {
      for (int _ : range(5)) {
        Ear ear = new Ear();
        try (Group group = messenger.join(segment.group, ear)) {
          for (int _ : range(20)) {
            assertThat(ear.types.take()).isNotEqualTo(Integer.MIN_VALUE);
          }
          group.publish(message(-1, 100));
        }
      }
    }
  }

  @Test
  @Tag("crowd")
  void processesJoinAndLeaveUnderTraffic() throws Exception {
    Ear ear = new Ear();
    Ear steady = new Ear();
    Group group = near().join(segment.group, ear);
    far().join(segment.group, steady);
    ProcessBuilder visitor =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                // Over UDP they do without native access, and so receive in the JDK's own way.
                segment == Segment.UDP ? "-ea" : "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                getClass().getName())
            .inheritIO();
    List<Process> visitors =
        segment.onFarSide(() -> List.of(visitor.start(), visitor.start(), visitor.start()));
    try {
      AtomicInteger sent = new AtomicInteger();
      await(
          "the visitors",
          () -> {
            // One at a time, so that the member that stays has to hear every one.
            steady.types.removeIf(type -> type == -1);
            if (steady.types.isEmpty()
                ? sent.get() == 0
                : steady.types.remove() == sent.get() - 1) {
              group.publish(message(sent.getAndIncrement(), 200));
            }
            LockSupport.parkNanos(20_000_000);
            return visitors.stream().noneMatch(Process::isAlive);
          });
      assertThat(visitors).allMatch(each -> each.exitValue() == 0);
      await("their farewells", () -> ear.types.size() == 15);
      assertThat(ear.types).containsOnly(-1);
    } finally {
      visitors.forEach(Process::destroyForcibly);
    }
  }

  @Test
  void aMemberFollowsItsInterfaceToANewAddress() throws Exception {
    String old = segment.near.replaceAll("\\d+$", "11");
    String fresh = segment.near.replaceAll("\\d+$", "12");
    String on = " dev " + segment.nearInterface;
    DeviceTest.run(
        "ip address add " + old + "/32" + on + "; ip route add 239.255.7.7" + on + " src " + old);
    try {
      Ear moving = new Ear();
      Ear staying = new Ear();
      Messenger messenger = start(builder("moving", (_, _) -> {}, network));
      Group group = messenger.join(segment.group, moving);
      Group other = far().join(segment.group, staying);
      group.publish(message(1, 1));
      assertThat(staying.types.take()).isOne();

      DeviceTest.run(
          "ip address add "
              + fresh
              + "/32"
              + on
              + "; ip route replace 239.255.7.7"
              + on
              + " src "
              + fresh
              + "; ip address del "
              + old
              + "/32"
              + on);
      await("the new endpoint", () -> count(messenger, Counter.GROUP_REJOINS) == 1);
      group.publish(message(2, 1));
      assertThat(staying.types.take()).isEqualTo(2);
      other.send(staying.lastSender, message(3, 1));
      assertThat(moving.types.take()).isEqualTo(3);
    } finally {
      DeviceTest.run("ip route del 239.255.7.7; ip address del " + fresh + "/32" + on + " || true");
    }
  }

  @Test
  void publishingAndReceivingMakeNoGarbage() throws Exception {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    AtomicLong heard = new AtomicLong();
    Messenger listener = far();
    listener.join(segment.group, (_, datagram) -> heard.addAndGet(datagram.readByte()));
    listener.join(segment.group, (_, datagram) -> datagram.readLong());
    List<Group> publishers =
        List.of(near().join(segment.group, (_, _) -> {}), near().join(segment.group, (_, _) -> {}));
    long[] ids =
        Thread.getAllStackTraces().keySet().stream()
            .filter(
                thread ->
                    thread.getName().startsWith("cuttle-member")
                        || thread == Thread.currentThread())
            .mapToLong(Thread::threadId)
            .toArray();
    byte[] data = new byte[500];
    data[0] = 1;
    int count = 1000;
    long least = Long.MAX_VALUE;
    for (int round = 0; round < 60 && least >= 8L * count; round++) {
      long before = LongStream.of(threads.getThreadAllocatedBytes(ids)).sum();
      for (long next = heard.get(), end = next + count; next < end; next++) {
        publishers.get((int) next % 2).publish(0, data);
        while (heard.get() <= next && !Thread.currentThread().isInterrupted()) {
          LockSupport.parkNanos(1000);
        }
      }
      least = Math.min(least, LongStream.of(threads.getThreadAllocatedBytes(ids)).sum() - before);
    }
    System.out.println("Garbage for " + count + " datagrams: " + least);
    assertThat(least)
        .as("bytes for %d datagrams: any object for each would be 16", count)
        .isLessThan(8L * count);
  }
}
