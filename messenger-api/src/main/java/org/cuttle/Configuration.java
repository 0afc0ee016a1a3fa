package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.cuttle.config.Line;
import org.cuttle.config.SettingsFile;
import org.cuttle.config.Values;
import org.jspecify.annotations.Nullable;

/** Applies lines of text to a builder: all of them, or else none, with every problem named. */
final class Configuration {
  private record Choice(Setting setting, @Nullable String peerType, Line line) {
    String key() {
      return setting.key() + (peerType == null ? "" : "." + peerType);
    }
  }

  private static final Pattern NOT_A_TYPE =
      Pattern.compile("(?i)|.*\\*.*|default|all|size|limit|bytes|count");

  private final MessengerBuilder draft;
  private final List<String> problems = new ArrayList<>();

  private Configuration(Settings before) {
    this.draft = new MessengerBuilder(before.copy());
  }

  static Settings apply(Settings before, Path file) throws IOException {
    Configuration configuration = new Configuration(before);
    return configuration.apply(
        SettingsFile.read(file, configuration.problems), file.toAbsolutePath().resolveSibling(""));
  }

  static Settings apply(Settings before, Map<?, ?> map) {
    if (map.values().stream().anyMatch(Policy.class::isInstance)) {
      throw new IllegalArgumentException(
          "A Policy would lose its limits as text. Give it to policy().");
    }
    List<Line> lines =
        map.entrySet().stream()
            .map(
                each -> Line.of(String.valueOf(each.getKey()), String.valueOf(each.getValue()), ""))
            .sorted(Comparator.comparing(Line::key))
            .toList();
    return new Configuration(before).apply(lines, Path.of("").toAbsolutePath());
  }

  private Settings apply(List<Line> lines, Path directory) {
    Map<String, Choice> choices = new LinkedHashMap<>();
    for (Line line : lines) {
      Choice choice = choose(line);
      Choice first = choice == null ? null : choices.putIfAbsent(choice.key(), choice);
      if (first != null) {
        problems.add(
            line.complain(
                first.key()
                    + " is given twice"
                    + (line.place().isEmpty() ? "" : ", here and at " + first.line().place())
                    + ". Keep one."));
      }
    }
    choices.values().stream()
        .sorted(
            Comparator.comparing((Choice each) -> each.peerType() != null)
                .thenComparing(each -> Setting.ALL.indexOf(each.setting())))
        .forEach(choice -> set(choice, directory));
    Setting.TLS_FILES.stream()
        .map(choices::get)
        .filter(Objects::nonNull)
        .findFirst()
        .ifPresent(first -> readTls(first.line()));
    if (!problems.isEmpty()) {
      throw new IllegalArgumentException(String.join("\n", problems));
    }
    return draft.settings;
  }

  private @Nullable Choice choose(Line line) {
    String key = line.key().replaceFirst("(?i)^cuttle[._-]", "");
    for (Setting setting : Setting.ALL) {
      if (Values.fold(key).equals(Values.fold(setting.key()))) {
        return new Choice(setting, null, line);
      }
      for (int dot = key.indexOf('.');
          setting.perType() && dot >= 0;
          dot = key.indexOf('.', dot + 1)) {
        if (Values.fold(key.substring(0, dot)).equals(Values.fold(setting.key()))) {
          return new Choice(setting, key.substring(dot + 1).strip(), line);
        }
      }
    }
    String nearest = Values.nearest(key, Setting.ALL.stream().map(Setting::key).toList());
    problems.add(
        line.complain("there is no setting '" + key + "'. The nearest is " + nearest + "."));
    return null;
  }

  private void set(Choice choice, Path directory) {
    try {
      String value = choice.line().value();
      if (choice.peerType() != null && NOT_A_TYPE.matcher(choice.peerType()).matches()) {
        throw new IllegalArgumentException(
            "what follows the dot is a peer's type. For all peers, write "
                + choice.setting().key()
                + " alone.");
      }
      if (Setting.TLS_FILES.contains(choice.key()) && !Values.isNone(value)) {
        value =
            directory
                .resolve(
                    value.startsWith("~/")
                        ? System.getProperty("user.home") + value.substring(1)
                        : value)
                .toString();
      }
      choice.setting().reader().read(draft, choice.peerType(), value);
      draft.settings.places =
          Settings.with(draft.settings.places, choice.key(), choice.line().place());
    } catch (IllegalArgumentException e) {
      String text = String.valueOf(e.getMessage());
      problems.add(
          choice
              .line()
              .complain(text.startsWith(choice.key()) ? text : choice.key() + ": " + text));
    }
  }

  private void readTls(Line line) {
    Settings settings = draft.settings;
    List<String> missing =
        Setting.TLS_FILES.stream()
            .filter(key -> settings.tlsFiles.getOrDefault(key, Values.NONE).equals(Values.NONE))
            .toList();
    try {
      if (missing.isEmpty()) {
        List<Path> files =
            Setting.TLS_FILES.stream()
                .map(key -> Path.of(requireNonNull(settings.tlsFiles.get(key))))
                .toList();
        settings.tls = Tls.fromPem(files.get(0), files.get(1), files.get(2));
      } else if (missing.size() < Setting.TLS_FILES.size()) {
        problems.add(line.complain("TLS also needs " + String.join(" and ", missing)));
      } else if (settings.tls != null) {
        problems.add(line.complain("TLS has been turned on already, and text cannot turn it off"));
      }
    } catch (IOException e) {
      problems.add(line.complain(String.valueOf(e.getMessage())));
    }
  }
}
