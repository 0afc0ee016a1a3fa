package org.cuttle.internal.settings;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.Stream;
import org.cuttle.internal.text.Text;

/**
 * The keys that a settings file may give, but that have no effect. Such a key causes a warning and
 * not an error, so that stored settings which have it still load. It has no state.
 */
final class RetiredKeys {
  private RetiredKeys() {}

  static boolean has(Line line) {
    String key = Values.fold(line.bareKey());
    return Stream.of("bulkMemory", "partialMemory").map(Values::fold).anyMatch(key::equals);
  }

  /** Returns one line of text that names each key as it was written, with its place. */
  static String explain(List<Line> retired) {
    String named =
        retired.stream()
            .map(line -> line.key() + (line.place().isEmpty() ? "" : " (" + line.place() + ")"))
            .collect(joining(" and "));
    return Text.inert("Ignoring " + named)
        + ": bulkMemory and partialMemory are no longer needed, since memoryLimit covers both."
        + (retired.size() == 1 ? " Remove it." : " Remove them.");
  }
}
