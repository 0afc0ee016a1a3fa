package org.cuttle;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.cuttle.shm.SharedMemory;

/**
 * The other process of {@link SharedMemoryTest}. It takes a directory, and a word for what to do.
 */
public final class ShmPeer {
  private ShmPeer() {}

  public static void main(String[] args) throws Exception {
    Path directory = Path.of(args[0]);
    MessengerBuilder builder = Messenger.builder("peer").transport(SharedMemory.in(directory));
    switch (args[1]) {
      case "serve" ->
          System.out.println(
              builder.bind(args[2]).dispatcher(Recorder.echoing()).start().address());
      case "ask" -> ask(builder.start(), Address.parse(args[2]));
      case "clean" -> outliveCleaner();
      case "churn" -> churn(builder.start(), Address.parse(args[2]));
      case "scribble", "truncate" ->
          vandalise(builder, directory, Address.parse(args[2]), args[1].equals("truncate"));
      default -> fill(builder, directory);
    }
  }

  private static void ask(Messenger messenger, Address server) throws Exception {
    try (messenger) {
      messenger.connect(server).requestBlocking(Rig.message(0, 10), Rig.PATIENCE).close();
      System.out.println("answered");
    }
  }

  /**
   * Runs with a /dev/shm of its own. The user's directory there is removed, and later replaced by
   * one that is open to all.
   */
  private static void outliveCleaner() throws Exception {
    Path own = Path.of("/dev/shm/cuttle-0");
    try (Messenger server =
            Messenger.builder("server")
                .bind("shm://127.0.0.1:0")
                .dispatcher(Recorder.echoing())
                .start();
        Messenger client = Messenger.builder("client").start()) {
      client.connect(server.address()).awaitConnected(Rig.PATIENCE);
      empty(own);
      Files.delete(own);
      Rig.await("the directory to come back", () -> Files.exists(own));
      ask(Messenger.builder("later").start(), server.address());
      Files.setAttribute(own, "unix:mode", 0777);
      client.connect(server.address(), Policy.lossyClient()).awaitConnected(Rig.PATIENCE);
    } catch (IOException e) {
      System.out.println(e.getMessage());
    }
  }

  static void empty(Path directory) throws IOException {
    try (Stream<Path> files = Files.list(directory)) {
      for (Path file : files.toList()) {
        Files.delete(file);
      }
    }
  }

  /** Makes, loads and drops links until it is killed, so that the kill can come at any step. */
  private static void churn(Messenger messenger, Address server) throws Exception {
    System.out.println("started");
    for (int i = 0; i < 100_000; i++) {
      try (Connection connection = messenger.connect(server, Policy.lossyClient())) {
        connection
            .requestBlocking(Rig.message(i, i % 2 == 0 ? 100 : 300_000), Rig.PATIENCE)
            .close();
      }
    }
  }

  /**
   * Damages its own rings under load, again after each resume. It reaches them through its own
   * descriptors.
   */
  private static void vandalise(
      MessengerBuilder builder, Path directory, Address server, boolean truncates)
      throws Exception {
    try (Messenger messenger = builder.dispatcher((_, _) -> {}).start()) {
      Connection connection = messenger.connect(server);
      SplittableRandom random = new SplittableRandom(1);
      int sent = 0;
      for (int round = 0;
          round < 2000 && connection.reconnects() < 40 && connection.isOpen();
          round++) {
        for (int i = 0; i < 300; i++, sent++) {
          Rig.send(connection, sent, i == 290 ? 200_000 : 100);
        }
        damage(directory, truncates, random);
      }
      System.out.println(
          connection.reconnects() + " " + sent + " " + Rig.fateOf(connection, sent, 0));
    }
  }

  private static void damage(Path directory, boolean truncates, SplittableRandom random)
      throws IOException {
    try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
      for (Path descriptor : descriptors.toList()) {
        try {
          if (Files.readSymbolicLink(descriptor).startsWith(directory)) {
            try (FileChannel file = FileChannel.open(descriptor, StandardOpenOption.WRITE)) {
              byte[] noise = new byte[truncates ? 0 : 600];
              random.nextBytes(noise);
              file.write(
                  ByteBuffer.wrap(noise), random.nextBoolean() ? 0 : 4096 + random.nextInt(16_000));
              file.truncate(truncates ? 4096L * random.nextInt(3) : Long.MAX_VALUE);
            }
          }
        } catch (IOException closedMeanwhile) {
          // The next round finds the new link's.
        }
      }
    }
  }

  /**
   * Runs where the directory is a file system of 256 KiB. It prints what each kind of address does
   * once that is full.
   */
  private static void fill(MessengerBuilder builder, Path directory) throws Exception {
    try (Messenger messenger = builder.bind("127.0.0.1:0").dispatcher(Recorder.echoing()).start()) {
      Set<String> transports = new LinkedHashSet<>();
      for (int i = 0; i < 10; i++) {
        Connection connection = messenger.connect(messenger.address());
        connection.requestBlocking(Rig.message(i, Rig.MIB), Rig.PATIENCE).close();
        transports.add(connection.transport().orElseThrow());
      }
      System.out.println(transports);
      try {
        messenger
            .connect(
                new Address("shm", "127.0.0.1", messenger.address().port()), Policy.lossyClient())
            .awaitConnected(Rig.PATIENCE);
      } catch (IOException e) {
        System.out.println(e.getMessage());
      }
      Doctor.examine(
              Messenger.builder("doctor").transport(SharedMemory.in(directory)).bareSchemes("shm"))
          .stream()
          .filter(each -> each.subject().equals("shared memory"))
          .forEach(each -> System.out.println(each.level() + " " + each.cure()));
    }
  }
}
