package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.examples.blocks.TestFiles;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BlocksTest {
  @TempDir Path directory;

  @Test
  @Tag("long")
  void twoGibibytesGoInAndComeOutOfSmallHeapsWhileTheLinkIsCut() throws Exception {
    Path original = TestFiles.random(directory.resolve("original"), 2L << 30);
    Path copy = directory.resolve("copy");
    try (Program server =
        new Program(
            List.of(),
            "64m",
            "blocks serve " + directory.resolve("served") + " --bind tcp://127.0.0.1:0")) {
      int port = server.listeningOn().port();
      copyThroughCuts("put", original, port);
      copyThroughCuts("get", copy, port);
    }
    assertThat(TestFiles.sha256(copy)).isEqualTo(TestFiles.sha256(original));
  }

  @Test
  void aShorterFileReplacesALongerOneAtBothEndsAndAMissingOneIsNamed() throws Exception {
    Path served = directory.resolve("served");
    Path shorter = TestFiles.random(directory.resolve("shorter"), 1_048_577);
    Path local = directory.resolve("local");
    try (Program server = new Program("blocks serve " + served)) {
      Address address = server.listeningOn();
      ProgramsTest.expectOneLine("blocks get " + address + " " + local, "served: no such file");
      ProgramsTest.expectOneLine("blocks put " + address + " " + local, "local: no such file");
      TestFiles.random(served, 3 << 20);
      TestFiles.random(local, 3 << 20);
      for (String command :
          List.of("put " + address + " " + shorter, "get " + address + " " + local)) {
        try (Program run = new Program("blocks " + command)) {
          assertThat(run.status()).isZero();
          assertThat(run.errors()).last().asString().contains("100%");
        }
      }
    }
    assertThat(served).hasSameBinaryContentAs(shorter);
    assertThat(local).hasSameBinaryContentAs(shorter);
  }

  @Test
  void aFullDiskIsNamed() throws Exception {
    List<String> smallDisk =
        List.of(
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            "mount -t tmpfs -o size=1m tmpfs $0 && exec \"$@\"",
            Files.createDirectory(directory.resolve("disk")).toString());
    assumeTrue(
        Files.exists(Path.of("/usr/bin/unshare"))
            && new ProcessBuilder(Stream.concat(smallDisk.stream(), Stream.of("true")).toList())
                    .start()
                    .waitFor()
                == 0,
        "needs a mount namespace");
    try (Program server =
            new Program(smallDisk, "64m", "blocks serve " + directory.resolve("disk/served"));
        Program put =
            new Program(
                "blocks put "
                    + server.listeningOn()
                    + " "
                    + TestFiles.random(directory.resolve("large"), 3 << 20))) {
      assertThat(put.status()).isOne();
      assertThat(put.errors()).last().asString().contains("served: No space left on device");
    }
  }

  private static void copyThroughCuts(String verb, Path file, int port) throws Exception {
    try (HostileProxy proxy = new HostileProxy(port, 60, 20 << 20, _ -> verb.equals("put"));
        Program run =
            new Program(
                List.of(),
                "64m",
                "blocks " + verb + " tcp://127.0.0.1:" + proxy.port() + " " + file)) {
      System.out.println(run.output() + " after " + proxy.cuts + " cuts");
      assertThat(run.status()).as("%s", run.errors()).isZero();
      assertThat(proxy.cuts.get()).isGreaterThanOrEqualTo(50);
    }
  }
}
