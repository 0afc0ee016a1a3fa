package org.cuttle.release;

import java.io.IOException;
import java.nio.file.Path;
import org.cuttle.Messenger;

/** Prints every setting that a file gives. scripts/release-tests runs it on each of two builds. */
public final class ShowSettings {
  private ShowSettings() {}

  public static void main(String[] args) throws IOException {
    Messenger.builder("unnamed")
        .configure(Path.of(args[0]))
        .settings()
        .forEach((key, value) -> System.out.println(key + " = " + value));
  }
}
