package org.cuttle.internal.settings;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.MessengerBuilder;
import org.cuttle.Policy;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.tls.TlsConfig;
import org.cuttle.internal.tls.TlsFiles;
import org.cuttle.internal.tls.TlsFiles.Role;
import org.jspecify.annotations.Nullable;

/**
 * Applies keys and values, from a file or a map, to a draft of the settings. If any line is wrong,
 * it throws one exception that names every problem, and the caller discards the draft, so either
 * all the lines take effect or none does. One thread uses it, once.
 */
public final class Configuration {
  private record Choice(Setting setting, @Nullable String peerType, Line line) {
    String key() {
      return setting.key() + (peerType == null ? "" : "." + peerType);
    }

    /** Version 1 of the settings file also allows {@code window.*} for {@code window}. */
    boolean isGeneral() {
      return peerType == null || (peerType.equals("*") && POLICY_LIMITS.contains(setting.key()));
    }
  }

  private static final Pattern NOT_A_TYPE =
      Pattern.compile("(?i)|.*\\*.*|default|all|size|limit|bytes|count");

  private static final Set<String> POLICY_LIMITS = Set.of("queueLimit", "window", "lanes");

  private final @Nullable Settings running;
  private final Settings draft;
  private final MessengerBuilder builder;
  private final List<String> problems = new ArrayList<>();

  /**
   * Prepares to change {@code draft}, which is the settings of {@code builder}.
   *
   * @param running if the draft is for a messenger that runs, the settings that it is a copy of
   */
  public Configuration(MessengerBuilder builder, Settings draft, @Nullable Settings running) {
    this.builder = builder;
    this.draft = draft;
    this.running = running;
  }

  public Settings apply(Path file) throws IOException {
    return apply(SettingsFile.read(file, problems), file.toAbsolutePath().resolveSibling(""));
  }

  public Settings apply(Map<?, ?> map) {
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
    return apply(lines, Path.of("").toAbsolutePath());
  }

  private Settings apply(List<Line> lines, Path directory) {
    Map<String, Choice> choices = new LinkedHashMap<>();
    List<Line> retired = new ArrayList<>();
    for (Line line : lines) {
      if (RetiredKeys.has(line)) {
        retired.add(line);
        continue;
      }
      Choice choice = choose(line);
      if (choice != null && isAsSetInCode(choice)) {
        continue;
      }
      Choice first = choice == null ? null : choices.putIfAbsent(choice.key(), choice);
      if (first != null) {
        String where = line.place().isEmpty() ? "" : ", here and at " + first.line().place();
        problems.add(line.complain(first.key() + " is given twice" + where + ". Keep one."));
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
    if (running != null) {
      choices.values().forEach(choice -> checkMayChange(choice, running));
    }
    if (!problems.isEmpty()) {
      throw new IllegalArgumentException(String.join("\n", problems));
    }
    if (running != null) {
      draft.check();
    }
    if (!retired.isEmpty()) {
      // A single line is never rate-limited, so any clock will do.
      new Warnings(() -> 0).warn(Warning.SETTING_IGNORED, RetiredKeys.explain(retired));
    }
    return draft;
  }

  private @Nullable Choice choose(Line line) {
    String key = line.bareKey();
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
      String type = choice.isGeneral() ? null : choice.peerType();
      if (type != null && NOT_A_TYPE.matcher(type).matches()) {
        String hint = "For all peers, write " + choice.setting().key() + " alone.";
        throw new IllegalArgumentException("what follows the dot is a peer's type. " + hint);
      }
      if ((Setting.TLS_FILES.contains(choice.key())
              || Setting.CREDENTIAL_FILES.contains(choice.key()))
          && !Values.isNone(value)) {
        String home = System.getProperty("user.home");
        value = value.startsWith("~/") ? home + value.substring(1) : value;
        value = directory.resolve(value).toString();
      }
      if (running != null
          && choice.setting().key().equals("queueLimit")
          && Values.amount(value) == draft.policyFor(type).queueBytes()
          && !draft.policyFor(type).setsQueueLimit()) {
        return; // Requests ignore the default, and must not keep to it just because it is repeated.
      }
      choice.setting().reader().read(builder, draft, type, value);
      draft.places = Settings.with(draft.places, choice.key(), choice.line().place());
    } catch (IllegalArgumentException e) {
      String text = String.valueOf(e.getMessage());
      String named = text.startsWith(choice.key()) ? text : choice.key() + ": " + text;
      problems.add(choice.line().complain(named));
    }
  }

  private boolean isAsSetInCode(Choice choice) {
    return choice.line().value().equals(Setting.SET_IN_CODE)
        && Setting.SET_IN_CODE.equals(choice.setting().printer().show(draft, null));
  }

  private void checkMayChange(Choice choice, Settings running) {
    String type = choice.isGeneral() ? null : choice.peerType();
    Setting setting = choice.setting();
    String before = Objects.toString(setting.printer().show(running, type), Values.NONE);
    String after = Objects.toString(setting.printer().show(draft, type), Values.NONE);

    // Handlers that were written to run one at a time must not begin to overlap.
    boolean mayChange =
        Setting.CHANGEABLE.contains(setting.key())
            && !(setting.key().equals("concurrentHandlers")
                && (running.concurrentRequests == 0 || draft.concurrentRequests == 0));
    if (!mayChange && !before.equals(after)) {
      problems.add(
          choice
              .line()
              .complain(
                  "%s cannot change from %s to %s while the messenger runs. That takes a restart."
                      .formatted(choice.key(), before, after)));
    }
  }

  private void readTls(Line line) {

    Map<Role, Path> files = new EnumMap<>(Role.class);
    for (Role role : Role.values()) {
      String path = draft.tlsFiles.getOrDefault(role.key, Values.NONE);
      if (!path.equals(Values.NONE)) {
        files.put(role, Path.of(path));
      }
    }
    boolean hasStore = files.containsKey(Role.KEY_STORE);
    boolean hasPem = files.containsKey(Role.CERTIFICATE) || files.containsKey(Role.KEY);
    List<String> missing =
        (hasStore || (!hasPem && files.containsKey(Role.AUTHORITIES))
                ? Stream.of(Role.AUTHORITIES)
                : Stream.of(Role.CERTIFICATE, Role.KEY, Role.AUTHORITIES))
            .filter(role -> !files.containsKey(role))
            .map(role -> role.key)
            .toList();
    try {
      if (hasStore && hasPem) {
        problems.add(line.complain("give either tlsKeyStore, or tlsCertificate and tlsKey"));
      } else if (missing.isEmpty()) {
        draft.tls = new TlsConfig(new TlsFiles(files));
      } else if (!files.isEmpty()) {
        problems.add(line.complain("TLS also needs " + String.join(" and ", missing)));
      } else if (draft.tls != null) {
        problems.add(line.complain("TLS has been turned on already, and text cannot turn it off"));
      }
    } catch (IOException e) {
      problems.add(line.complain(String.valueOf(e.getMessage())));
    }
  }
}
