package org.cuttle.examples;

import java.io.IOException;
import java.nio.file.Path;
import org.cuttle.MessengerBuilder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The settings file that every program takes. */
final class ConfigOption {
  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "A file of settings, which 'cuttle config' checks.")
  @Nullable Path file;

  MessengerBuilder applyTo(MessengerBuilder builder) throws IOException {
    return file == null ? builder : builder.configure(file);
  }
}
