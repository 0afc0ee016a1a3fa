package org.cuttle.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.cuttle.Address;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A pong with strangers on its port. */
@Tag("long")
class SiegeTest {
  private final List<Socket> sockets = new ArrayList<>();

  @AfterEach
  void closeSockets() throws IOException {
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  private static void expectEchoes(Address pong, String options) throws Exception {
    try (Program ping = new Program("ping --count 20000 --window 8 --json " + options + pong)) {
      assertThat(ping.json()).containsEntry("received", "20000");
      assertThat(ping.status()).isZero();
    }
  }

  /** Returns the options for a certificate that is its own authority. */
  static String tlsOptions(Path dir) throws Exception {
    Path store = dir.resolve("store");
    String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
    assertThat(
            new ProcessBuilder(
                    keytool,
                    "-genkeypair",
                    "-keyalg",
                    "RSA",
                    "-dname",
                    "CN=pong",
                    "-ext",
                    "san=ip:127.0.0.1",
                    "-alias",
                    "a",
                    "-storepass",
                    "secret",
                    "-keystore",
                    store.toString())
                .start()
                .waitFor())
        .isZero();
    KeyStore keys = KeyStore.getInstance(store.toFile(), "secret".toCharArray());
    String pem = "-----BEGIN %s-----\n%s\n-----END %1$s-----\n";
    Path both =
        Files.writeString(
            dir.resolve("both.pem"),
            pem.formatted(
                    "CERTIFICATE",
                    Base64.getEncoder().encodeToString(keys.getCertificate("a").getEncoded()))
                + pem.formatted(
                    "PRIVATE KEY",
                    Base64.getEncoder()
                        .encodeToString(keys.getKey("a", "secret".toCharArray()).getEncoded())));
    return "--tls-cert %s --tls-key %1$s --tls-ca %1$s ".formatted(both);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSmallPongServesARealPingAmongSilentSocketsAndGarbage(boolean tls, @TempDir Path dir)
      throws Exception {
    String options = tls ? tlsOptions(dir) : "";
    byte[] preface = {(byte) 0xC0, 'C', 'T', 'L', -1, -1, -1, -1};
    try (Program pong = new Program(List.of(), "64m", "pong " + options + "--timeout 60")) {
      Address address = pong.listeningOn();
      assertThat(address.host()).isEqualTo("127.0.0.1");
      for (int i = 0; i < 2000; i++) {
        sockets.add(new Socket(address.host(), address.port()));
        sockets.getLast().getOutputStream().write(preface, 0, i % 2 * preface.length);
      }
      AtomicBoolean served = new AtomicBoolean();
      FutureTask<Integer> garbage =
          new FutureTask<>(
              () -> {
                SplittableRandom random = new SplittableRandom(1);
                int count = 0;
                for (; count < 20_000 && !served.get(); count++) {
                  byte[] noise = new byte[200];
                  random.nextBytes(noise);
                  System.arraycopy(preface, 0, noise, 0, count % 2 * preface.length);
                  try (Socket socket = new Socket(address.host(), address.port())) {
                    socket.getOutputStream().write(noise);
                  }
                  LockSupport.parkNanos(1_000_000);
                }
                return count;
              });
      new Thread(garbage).start();
      try {
        expectEchoes(address, options);
      } finally {
        served.set(true);
      }
      System.out.printf("%d garbage connections, %d lines%n", garbage.get(), pong.errors().size());
      assertThat(garbage.get()).isGreaterThan(50);
      assertThat(pong.errors())
          .isNotEmpty()
          .hasSizeLessThan(100)
          .allMatch(line -> line.startsWith("WARN Turned away"));
    }
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "It needs ulimit")
  void withNoDescriptorsLeftAcceptingPausesAndThenRecovers() throws Exception {
    try (Program pong =
        new Program(List.of("sh", "-c", "ulimit -n 150 && exec \"$@\"", "sh"), "64m", "pong")) {
      Address address = pong.listeningOn();
      try (Socket stranger = new Socket(address.host(), address.port())) {
        // Classes in a directory each take a descriptor to load, which those in a jar do not.
        stranger.getOutputStream().write(0);
        assertThat(stranger.getInputStream().read()).isNegative();
      }
      for (int i = 0; i < 300; i++) {
        sockets.add(new Socket(address.host(), address.port()));
      }
      // A line says how many were left out before it. A loop that spun would have made millions.
      Optional<String> summary = Optional.empty();
      while (summary.isEmpty() && pong.process.isAlive()) {
        LockSupport.parkNanos(50_000_000);
        summary = pong.errors().stream().filter(line -> line.contains("left out")).findFirst();
      }
      assertThat(summary.orElseThrow()).matches(".*\\(\\d{1,3} such lines left out\\)");
      assertThat(pong.errors()).anyMatch(line -> line.contains("raise ulimit -n"));
      closeSockets();
      expectEchoes(address, "");
    }
  }
}
