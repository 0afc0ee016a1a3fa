package org.cuttle.manual;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Envelope;
import org.cuttle.Messenger;
import org.cuttle.RequestFailedException;
import org.cuttle.manual.Manual.Listing;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Follows the tutorial, with each node and each client in a process of its own, on free ports.
 * scripts/package-tests builds the tutorial's Maven project.
 */
class TutorialTest {
  private static final int PUT = 1;
  private static final int GET = 3;
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  @TempDir Path directory;

  private final List<Process> nodes = new ArrayList<>();
  private final List<String> addresses = new ArrayList<>();

  @AfterEach
  void stopNodes() throws InterruptedException {
    for (Process node : nodes) {
      node.destroyForcibly().waitFor();
    }
    nodes.clear();
    addresses.clear();
  }

  @Test
  void eachStepPrintsWhatThePageSays() throws Exception {
    int transcripts = 0;
    for (Listing listing : Manual.listings(withFreePorts(Manual.read("docs/tutorial.md")))) {
      if (listing.program() != null) {
        Manual.compile(directory, listing.program(), listing.text());
      } else if (listing.text().contains("java Node")) {
        stopNodes();
        startNodes(listing.text());
      } else if (listing.language().equals("console")) {
        if (listing.text().contains("PEER_AWAY")) {
          awaitEveryCopyOf("greeting");
          nodes.getFirst().destroyForcibly().waitFor();
        }
        assertThat(replay(listing.text())).isEqualTo(listing.text());
        transcripts++;
      }
    }
    assertThat(transcripts).isEqualTo(3);
  }

  private void startNodes(String commands) throws Exception {
    for (String command : commands.lines().filter(line -> line.startsWith("java ")).toList()) {
      List<String> words = wordsAfterJava(command);
      nodes.add(Manual.java(directory, words).start());
      addresses.add(words.get(1));
    }
    for (Process node : nodes) {
      assertThat(node.inputReader().readLine()).startsWith("listening on");
    }
    // Where the reader waits for the nodes to find each other, the test waits for a write that
    // each node has passed on to all the others.
    for (String address : addresses) {
      for (String other : addresses) {
        awaitSuccess(List.of(address, other), List.of(PUT, GET), "through " + address);
      }
    }
  }

  /**
   * A write is acknowledged before its last copy is made, and the test is quicker than a reader.
   */
  private void awaitEveryCopyOf(String name) throws Exception {
    for (String address : addresses) {
      awaitSuccess(List.of(address), List.of(GET), name);
    }
  }

  /** Sends each node its type of request about one object, until no handler fails its request. */
  private static void awaitSuccess(List<String> nodes, List<Integer> types, String name)
      throws Exception {
    long start = System.nanoTime();
    try (Messenger messenger = Messenger.builder("test").start()) {
      var connections = nodes.stream().map(messenger::connect).toList();
      for (int i = 0; i < nodes.size(); ) {
        Envelope request = new Envelope(types.get(i)).front(name.getBytes(UTF_8));
        try {
          connections.get(i).requestBlocking(request, PATIENCE).close();
          i++;
        } catch (RequestFailedException notYet) {
          assertThat(System.nanoTime() - start)
              .as(notYet.getMessage())
              .isLessThan(PATIENCE.toNanos());
          i = 0;
        }
      }
    }
  }

  /** Runs the commands of a transcript, and returns the transcript that they really give. */
  private String replay(String transcript) throws Exception {
    StringBuilder real = new StringBuilder();
    for (String command : transcript.lines().filter(line -> line.startsWith("$ ")).toList()) {
      String output = Manual.outputOf(Manual.java(directory, wordsAfterJava(command)));
      real.append(command).append('\n').append(output.replace(" \n", "\n"));
    }
    return real.toString();
  }

  private static List<String> wordsAfterJava(String command) {
    List<String> words = List.of(command.split(" ", -1));
    return words.subList(words.indexOf("java") + 1, words.size());
  }

  private static String withFreePorts(String page) throws IOException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket first = new ServerSocket(0, 1, loopback);
        ServerSocket second = new ServerSocket(0, 1, loopback);
        ServerSocket third = new ServerSocket(0, 1, loopback)) {
      return page.replace(":7001", ":" + first.getLocalPort())
          .replace(":7002", ":" + second.getLocalPort())
          .replace(":7003", ":" + third.getLocalPort());
    }
  }
}
