package org.cuttle.examples;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import org.cuttle.Messenger;
import org.cuttle.Tls;
import org.cuttle.memory.HugePages;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that every program has. */
final class MessengerOptions {
  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "The silence after which a link counts as dead. Default: 10.")
  double timeoutSeconds = 10;

  @Option(
      names = "--huge-pages",
      paramLabel = "MODE",
      description = "required, preferred or off. Default: off.")
  HugePages hugePages = HugePages.OFF;

  @Option(
      names = "--tls-cert",
      paramLabel = "FILE",
      description = "This end's certificate, in PEM. Turns TLS on.")
  @Nullable Path certificate;

  @Option(names = "--tls-key", paramLabel = "FILE", description = "Its key, in PEM.")
  @Nullable Path key;

  @Option(
      names = "--tls-ca",
      paramLabel = "FILE",
      description = "The authorities that are trusted, in PEM.")
  @Nullable Path authorities;

  Messenger.Builder builder(String name) throws IOException {
    if (!(timeoutSeconds >= 0.001)) {
      throw new IllegalArgumentException("--timeout must be at least 0.001 seconds");
    }
    Duration timeout = Duration.ofNanos((long) (timeoutSeconds * 1e9));
    Messenger.Builder builder =
        Messenger.builder(name)
            .hugePages(hugePages)
            .silenceTimeout(timeout)
            .handshakeTimeout(timeout);
    if (certificate != null && key != null && authorities != null) {
      return builder.tls(Tls.fromPem(certificate, key, authorities));
    }
    if (certificate != null || key != null || authorities != null) {
      throw new IllegalArgumentException("TLS needs all of --tls-cert, --tls-key and --tls-ca");
    }
    return builder;
  }

  /** For two messengers that share one process's lockable memory. */
  Messenger.Builder halfSized(String name) throws IOException {
    return builder(name).receiveMemory(2 << 20).sendMemory(1 << 20);
  }
}
