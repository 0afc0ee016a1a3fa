package org.cuttle.internal.settings;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ObjIntConsumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cuttle.Address;
import org.cuttle.ClientCertificates;
import org.cuttle.MessengerBuilder;
import org.cuttle.internal.settings.ConnectionPolicy.Preset;
import org.cuttle.internal.settings.Settings.Limit;
import org.cuttle.internal.tls.TlsFiles.Role;
import org.cuttle.memory.HugePages;
import org.jspecify.annotations.Nullable;

/**
 * One key of a settings file: how its text is applied, and how its value is shown. {@link #ALL} is
 * in the order in which keys are applied. A test checks docs/reference/settings.md against it.
 *
 * @param perType whether the key may be followed by a dot and a peer's type
 */
public record Setting(String key, boolean perType, Reader reader, Printer printer) {
  /** Applies text through {@code builder}, which checks it, or straight to its {@code settings}. */
  interface Reader {
    void read(MessengerBuilder builder, Settings settings, @Nullable String peerType, String text);
  }

  interface Printer {
    @Nullable Object show(Settings settings, @Nullable String peerType);
  }

  /** The keys whose values can change while a messenger runs. */
  public static final Set<String> CHANGEABLE =
      Set.of(
          "queueLimit",
          "window",
          "throttleBytes",
          "throttleMessages",
          "concurrentHandlers",
          "memoryLimit",
          "maxConnections",
          "maxHandshakes",
          "maxWaitingSessions",
          "maxPendingRequests",
          "handshakeTimeout",
          "silenceTimeout",
          "sessionTimeout",
          "closeTimeout");

  static final List<String> CREDENTIAL_FILES =
      List.of(CredentialFiles.SECRET, CredentialFiles.TOKEN, CredentialFiles.ACCEPTED_TOKENS);

  /** It is shown for a value that has no text. Given for such a value, it changes nothing. */
  static final String SET_IN_CODE = "(set in code)";

  static final List<String> TLS_FILES = Stream.of(Role.values()).map(role -> role.key).toList();

  public static final List<Setting> ALL =
      List.of(
          field("name", (s, text) -> s.name = Settings.checkText("The name", text), s -> s.name),
          text("type", MessengerBuilder::type, s -> s.type),
          text("cluster", MessengerBuilder::cluster, s -> s.cluster),
          field(
              "applicationVersion",
              (s, text) -> s.applicationVersion = Values.amount(text),
              s -> s.applicationVersion),
          field(
              "bind",
              (s, text) -> s.binds = Values.list(text).stream().map(Address::parse).toList(),
              s -> Values.showList(s.binds)),
          text(
              "bareSchemes",
              (b, text) -> b.bareSchemes(Values.list(text).toArray(String[]::new)),
              s -> Values.showList(s.bareSchemes)),
          optional("advertise", Address::parse, (s, it) -> s.advertised = it, s -> s.advertised),
          optional(
              "sourceAddress",
              InetAddress::ofLiteral,
              (s, it) -> s.sourceAddress = it,
              s -> s.sourceAddress == null ? null : s.sourceAddress.getHostAddress()),
          count("trafficClass", MessengerBuilder::trafficClass, s -> s.trafficClass),
          new Setting(
              "policy",
              true,
              (_, s, type, text) -> s.setPreset(type, Preset.named(text)),
              Settings::policyFor),
          limit(
              "queueLimit",
              Limits::withQueueLimit,
              it -> Values.showSize(it.queueBytesOrDefault())),
          limit("window", Limits::withWindow, it -> Values.showSize(it.windowBytes())),
          limit("lanes", Limits::withLanes, Limits::lanes),
          throttle(
              "throttleBytes",
              (old, text) -> new Limit(amountOr(Long.MAX_VALUE, text), old.messages()),
              limit -> limit.bytes() == Long.MAX_VALUE ? null : Values.showSize(limit.bytes())),
          throttle(
              "throttleMessages",
              (old, text) ->
                  new Limit(
                      old.bytes(),
                      Values.isNone(text) ? Integer.MAX_VALUE : Values.smallAmount(text)),
              limit -> limit.messages() == Integer.MAX_VALUE ? null : limit.messages()),
          new Setting(
              "concurrentHandlers",
              false,
              (b, s, _, text) -> {
                if (Values.isNone(text)) {
                  s.concurrentRequests = 0;
                } else {
                  b.dispatchConcurrently(Values.smallAmount(text));
                }
              },
              (s, _) -> s.concurrentRequests == 0 ? null : s.concurrentRequests),
          field(
              "dispatch",
              (s, text) -> s.executor = executor(text),
              s ->
                  s.executor == null
                      ? "workers"
                      : s.executor == Settings.VIRTUAL_THREADS ? "virtual threads" : SET_IN_CODE),
          count("workers", MessengerBuilder::workers, s -> s.workers),
          time("spin", MessengerBuilder::spin, s -> s.spinNanos),
          text("pinWorkers", (b, text) -> b.pinWorkers(cpus(text)), s -> Values.showList(s.cpus)),
          size("chunkSize", (b, bytes) -> b.chunkSize(toInt(bytes)), s -> s.chunkSize),
          size("oneSidedSize", MessengerBuilder::oneSidedSize, s -> s.oneSidedBytes),
          size("receiveMemory", MessengerBuilder::receiveMemory, s -> s.receiveBytes),
          size("sendMemory", MessengerBuilder::sendMemory, s -> s.sendBytes),
          size("memoryLimit", MessengerBuilder::memoryLimit, s -> s.memoryBytes),
          text(
              "hugePages",
              (b, text) -> b.hugePages(hugePages(text)),
              s -> s.hugePages.name().toLowerCase(Locale.ROOT)),
          optional(
              "memoryNear", Settings::checkDevice, (s, it) -> s.memoryNear = it, s -> s.memoryNear),
          size("maxMessageSize", MessengerBuilder::maxMessageSize, s -> s.maxMessageBytes),
          size("maxFrontSize", (b, bytes) -> b.maxFrontSize(toInt(bytes)), s -> s.maxFrontBytes),
          count("maxConnections", MessengerBuilder::maxConnections, s -> s.maxConnections),
          count("maxHandshakes", MessengerBuilder::maxHandshakes, s -> s.maxHandshakes),
          count(
              "maxWaitingSessions",
              MessengerBuilder::maxWaitingSessions,
              s -> s.maxWaitingSessions),
          count(
              "maxPendingRequests",
              MessengerBuilder::maxPendingRequests,
              s -> s.maxPendingRequests),
          time("handshakeTimeout", MessengerBuilder::handshakeTimeout, s -> s.handshakeNanos),
          time("silenceTimeout", MessengerBuilder::silenceTimeout, s -> s.silenceNanos),
          time("sessionTimeout", MessengerBuilder::sessionTimeout, s -> s.sessionNanos),
          time("closeTimeout", MessengerBuilder::closeTimeout, s -> s.closeNanos),
          tlsFile(Role.CERTIFICATE),
          tlsFile(Role.KEY),
          tlsFile(Role.AUTHORITIES),
          tlsFile(Role.KEY_STORE),
          tlsFile(Role.PASSWORD),
          tlsFile(Role.AUTHORITIES_PASSWORD),
          text(
              "tlsClientCertificates",
              (b, text) -> b.tlsClientCertificates(clientCertificates(text)),
              s -> s.clientCertificates.name().toLowerCase(Locale.ROOT)),
          credentialFile(CredentialFiles.SECRET, s -> s.secrets),
          credentialFile(CredentialFiles.TOKEN, s -> s.token),
          credentialFile(CredentialFiles.ACCEPTED_TOKENS, s -> s.authenticator),
          flag("daemon", MessengerBuilder::daemon, s -> s.daemon),
          flag("jmx", MessengerBuilder::jmx, s -> s.jmx),
          flag("leakDetection", MessengerBuilder::leakDetection, s -> s.leakDetection));

  private interface Getter {
    @Nullable Object get(Settings settings);
  }

  /** Returns every setting as text that would set it again. */
  public static Map<String, String> showAll(Settings settings) {
    Set<String> types = new TreeSet<>(settings.configuredTypes());
    Map<String, String> all = new LinkedHashMap<>();
    for (Setting setting : ALL) {
      all.put(setting.key, Objects.toString(setting.printer.show(settings, null), Values.NONE));
      for (String type : setting.perType ? types : Set.<String>of()) {
        Object value = setting.printer.show(settings, type);
        if (value != null) {
          all.put(setting.key + "." + type, value.toString());
        }
      }
    }
    return Collections.unmodifiableMap(all);
  }

  private static Setting text(String key, BiConsumer<MessengerBuilder, String> set, Getter shown) {
    return new Setting(key, false, (b, _, _, text) -> set.accept(b, text), (s, _) -> shown.get(s));
  }

  private static Setting field(String key, BiConsumer<Settings, String> set, Getter shown) {
    return new Setting(key, false, (_, s, _, text) -> set.accept(s, text), (s, _) -> shown.get(s));
  }

  private static <T> Setting optional(
      String key, Function<String, T> parse, BiConsumer<Settings, @Nullable T> set, Getter shown) {
    return field(
        key, (s, text) -> set.accept(s, Values.isNone(text) ? null : parse.apply(text)), shown);
  }

  private static Setting count(String key, ObjIntConsumer<MessengerBuilder> set, Getter shown) {
    return text(key, (b, text) -> set.accept(b, Values.smallAmount(text)), shown);
  }

  private static Setting size(
      String key, ObjLongConsumer<MessengerBuilder> set, ToLongFunction<Settings> bytes) {
    Getter shown = s -> Values.showSize(bytes.applyAsLong(s));
    return text(key, (b, text) -> set.accept(b, Values.amount(text)), shown);
  }

  private static Setting time(
      String key, BiConsumer<MessengerBuilder, Duration> set, ToLongFunction<Settings> nanos) {
    Getter shown = s -> Values.showTime(nanos.applyAsLong(s));
    return text(key, (b, text) -> set.accept(b, Values.time(text)), shown);
  }

  private static Setting flag(
      String key, BiConsumer<MessengerBuilder, Boolean> set, Predicate<Settings> on) {
    return text(key, (b, text) -> set.accept(b, Values.flag(text)), s -> on.test(s) ? "on" : "off");
  }

  private static Setting limit(
      String key, BiFunction<Limits, Integer, Limits> set, Function<Limits, Object> shown) {
    return new Setting(
        key,
        true,
        (_, s, type, text) -> s.setLimits(type, set.apply(Limits.NONE, Values.smallAmount(text))),
        (s, type) -> shown.apply(s.policyFor(type).limits()));
  }

  private static Setting throttle(
      String key,
      BiFunction<Limit, String, Limit> change,
      Function<Limit, @Nullable Object> shown) {
    Reader reader =
        (_, s, type, text) -> {
          Limit limit = change.apply(s.throttleFor(type), text);
          if (type == null) {
            s.throttle = limit.equals(Limit.NONE) ? null : limit;
          } else {
            s.throttles = Settings.with(s.throttles, type, limit);
          }
        };
    return new Setting(key, true, reader, (s, type) -> shown.apply(s.throttleFor(type)));
  }

  private static Setting tlsFile(Role role) {
    String key = role.key;
    return field(
        key,
        (s, text) ->
            s.tlsFiles = Settings.with(s.tlsFiles, key, Values.isNone(text) ? Values.NONE : text),
        s ->
            s.tlsFiles.getOrDefault(
                key, s.tls == null || !s.tlsFiles.isEmpty() ? Values.NONE : SET_IN_CODE));
  }

  /** Text cannot turn a check off, so a stray {@code none} never opens a messenger. */
  private static Setting credentialFile(String key, Getter inUse) {
    BiConsumer<Settings, String> set =
        (s, text) -> {
          try {
            if (!Values.isNone(text)) {
              s.useFile(key, Path.of(text));
            } else if (inUse.get(s) != null) {
              throw new IllegalArgumentException(
                  "it has been set already, and text cannot turn it off");
            }
          } catch (IOException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
          }
        };
    return field(
        key,
        set,
        s ->
            s.credentialFiles.containsKey(key)
                ? s.credentialFiles.get(key)
                : inUse.get(s) == null ? null : SET_IN_CODE);
  }

  private static @Nullable Executor executor(String text) {
    return switch (Values.fold(text)) {
      case "workers", "worker" -> null;
      case "virtualthreads", "virtualthread", "virtual" -> Settings.VIRTUAL_THREADS;
      default ->
          throw new IllegalArgumentException("'" + text + "' is not workers or virtual threads");
    };
  }

  /** An empty value is refused, so that only a word can open a server. */
  private static ClientCertificates clientCertificates(String text) {
    return switch (Values.fold(text)) {
      case "required", "require" -> ClientCertificates.REQUIRED;
      case "optional" -> ClientCertificates.OPTIONAL;
      case "none" -> ClientCertificates.NONE;
      default ->
          throw new IllegalArgumentException("'" + text + "' is not required, optional or none");
    };
  }

  private static long amountOr(long none, String text) {
    return Values.isNone(text) ? none : Values.amount(text);
  }

  private static int toInt(long amount) {
    return Math.clamp(amount, 0, Integer.MAX_VALUE);
  }

  private static HugePages hugePages(String text) {
    return switch (Values.fold(text)) {
      case "required", "require" -> HugePages.REQUIRED;
      case "preferred", "prefer" -> HugePages.PREFERRED;
      case "off", "no", "false", "none", "0", "disabled" -> HugePages.OFF;
      case "on", "yes", "true", "1", "enabled" ->
          throw new IllegalArgumentException(
              "'%s' is ambiguous. Write required, or preferred to fall back to ordinary pages."
                  .formatted(text));
      default ->
          throw new IllegalArgumentException("'" + text + "' is not required, preferred or off");
    };
  }

  private static int[] cpus(String text) {
    return Values.list(text).stream().flatMapToInt(Setting::cpuRange).toArray();
  }

  private static IntStream cpuRange(String item) {
    Matcher range = Pattern.compile("(\\d{1,4})(?:-(\\d{1,4}))?").matcher(item);
    if (range.matches()) {
      int first = Integer.parseInt(range.group(1));
      int last = range.group(2) == null ? first : Integer.parseInt(range.group(2));
      if (first <= last) {
        return IntStream.rangeClosed(first, last);
      }
    }
    throw new IllegalArgumentException(
        "'" + item + "' is not a processor. Write them as 2, 3 or 4-7.");
  }
}
