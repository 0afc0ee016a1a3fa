package org.cuttle.examples;

import java.time.Duration;
import org.cuttle.Messenger;
import org.cuttle.memory.HugePages;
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

  Messenger.Builder builder(String name) {
    if (!(timeoutSeconds >= 0.001)) {
      throw new IllegalArgumentException("--timeout must be at least 0.001 seconds");
    }
    Duration timeout = Duration.ofNanos((long) (timeoutSeconds * 1e9));
    return Messenger.builder(name)
        .hugePages(hugePages)
        .silenceTimeout(timeout)
        .handshakeTimeout(timeout);
  }

  /** For two messengers that share one process's lockable memory. */
  Messenger.Builder halfSized(String name) {
    return builder(name).receiveMemory(2 << 20).sendMemory(1 << 20);
  }
}
