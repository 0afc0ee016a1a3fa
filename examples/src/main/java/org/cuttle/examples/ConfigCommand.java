package org.cuttle.examples;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "config",
    description = "Checks a settings file, and prints the settings in effect.")
final class ConfigCommand implements Callable<Integer> {
  @Parameters(
      paramLabel = "FILE",
      arity = "0..1",
      description = "Without one, it prints the defaults.")
  @Nullable Path file;

  @Override
  public Integer call() throws IOException {
    MessengerBuilder builder = Messenger.builder("cuttle");
    (file == null ? builder : builder.configure(file))
        .settings()
        .forEach((key, value) -> System.out.println(key + " = " + quotedIfNeedBe(value)));
    return 0;
  }

  private static String quotedIfNeedBe(String value) {
    return value.matches("[ >].*|.*[ ,]|.*([#;=$*]| //).*") ? '"' + value + '"' : value;
  }
}
