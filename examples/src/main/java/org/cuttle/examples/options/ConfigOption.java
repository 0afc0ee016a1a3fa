package org.cuttle.examples.options;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.cuttle.MessengerBuilder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The settings file that every program takes. */
public final class ConfigOption {
  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "A file of settings, which 'cuttle config' checks.")
  public @Nullable Path file;

  public MessengerBuilder applyTo(MessengerBuilder builder) throws IOException {
    return file == null ? builder : builder.configure(file);
  }

  /** A client never listens, so that it can use the same file as a server. */
  static MessengerBuilder withoutListening(MessengerBuilder builder) {
    return builder.configure(Map.of("bind", "none", "advertise", "none"));
  }
}
