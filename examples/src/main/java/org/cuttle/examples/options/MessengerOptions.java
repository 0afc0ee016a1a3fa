package org.cuttle.examples.options;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Tls;
import org.cuttle.memory.HugePages;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The options that most programs have. They override the settings in the file that --config names.
 */
public final class MessengerOptions {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);

  @Mixin ConfigOption config = new ConfigOption();

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "The silence after which a link counts as dead. Default: 10.")
  @Nullable Double timeoutSeconds;

  @Option(
      names = "--huge-pages",
      paramLabel = "MODE",
      description = "required, preferred or off. Default: off.")
  @Nullable HugePages hugePages;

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
      description = "The authorities that are trusted, in PEM. A client may give this alone.")
  @Nullable Path authorities;

  public Duration timeout() {
    if (timeoutSeconds != null && !(timeoutSeconds >= 0.001)) {
      throw new IllegalArgumentException("--timeout must be at least 0.001 seconds");
    }
    return timeoutSeconds == null
        ? DEFAULT_TIMEOUT
        : Duration.ofNanos((long) (timeoutSeconds * 1e9));
  }

  public @Nullable Path configFile() {
    return config.file;
  }

  public MessengerBuilder client(MessengerBuilder defaults) throws IOException {
    return ConfigOption.withoutListening(applyTo(defaults));
  }

  /** A server listens where --bind says, or else where the file says, or else on loopback. */
  public MessengerBuilder server(MessengerBuilder defaults, BindOption bind) throws IOException {
    MessengerBuilder builder = applyTo(defaults.bind(bind.orLoopback()));
    return bind.address == null && !"none".equals(builder.settings().get("bind"))
        ? builder
        : builder.configure(Map.of("bind", bind.orLoopback()));
  }

  /** For two messengers that must divide one process's lockable memory between them. */
  public static MessengerBuilder halfSized(String name) {
    return Messenger.builder(name).receiveMemory(2 << 20).sendMemory(1 << 20);
  }

  public MessengerBuilder applyTo(MessengerBuilder builder) throws IOException {
    config.applyTo(builder);
    if (hugePages != null) {
      builder.hugePages(hugePages);
    }
    if (timeoutSeconds != null) {
      builder.silenceTimeout(timeout()).handshakeTimeout(timeout());
    }
    if (certificate != null && key != null && authorities != null) {
      return builder.tls(Tls.fromPem(certificate, key, authorities));
    }
    if (certificate == null && key == null && authorities != null) {
      return builder.tls(Tls.trusting(authorities));
    }
    if (certificate != null || key != null) {
      throw new IllegalArgumentException("TLS needs all of --tls-cert, --tls-key and --tls-ca");
    }
    return builder;
  }
}
