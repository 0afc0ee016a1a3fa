package org.cuttle;

import java.nio.ByteBuffer;
import org.cuttle.rdma.Personality;
import org.cuttle.rdma.SimulatedVerbs;
import org.cuttle.rdma.Timing;
import org.cuttle.rdma.VerbsSpy;

/**
 * Two messengers on the simulated device, which the script has falsify their private data, their
 * credits and their notices of transfers.
 */
final class RdmaFuzz {
  private static final SimulatedVerbs VERBS =
      new SimulatedVerbs(Personality.PLAIN, Timing.INSTANT, () -> 0);
  private static final SteppedMessenger SERVER =
      start(Messenger.builder("server").bind("rdma://127.0.0.1:1"));
  private static final SteppedMessenger CLIENT = start(Messenger.builder("client"));
  private static final ByteBuffer LENT =
      ByteBuffer.allocateDirect(70_000).put(0, Rig.payload(0, 70_000));

  private RdmaFuzz() {}

  static void run(byte[] input) {
    Script script = new Script(input);
    int sends = script.next();
    // Only what the transport itself reads is changed. The checksums deal with the rest.
    VERBS.tamper(
        words -> {
          int choice = script.next();
          if (choice >= 0xC0) {
            words.put(
                script.next() % words.capacity(),
                (byte) (words.get(choice % words.capacity()) ^ script.next()));
          }
        });
    Connection connection =
        CLIENT.messenger.connect(SERVER.messenger.address(), Policy.lossyClient());
    for (int bit = 0; bit < 4; bit++) {
      switch ((sends >> (2 * bit)) & 3) {
        case 1 -> connection.send(Rig.message(0, 70_000));
        case 2 -> connection.lend(new Envelope(0).data(LENT), _ -> {});
        default -> connection.send(Rig.message(1, 9000));
      }
    }
    SteppedMessenger.settle(SERVER, CLIENT);
    VERBS.tamper(_ -> {});
    SteppedMessenger.finish(SERVER, CLIENT);
    Fuzz.check(
        VERBS.problems().stream()
            .allMatch(each -> each.matches("left over: .*(Channel|Domain|Region|Id)@.*")),
        "" + VERBS.problems());
  }

  private static SteppedMessenger start(MessengerBuilder builder) {
    SteppedMessenger started = new SteppedMessenger(builder.transport(VerbsSpy.providerOn(VERBS)));
    started.checksPayloads = true;
    return started;
  }
}
