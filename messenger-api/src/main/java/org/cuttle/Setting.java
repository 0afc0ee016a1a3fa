package org.cuttle;

import java.net.InetAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ObjIntConsumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.cuttle.budget.Budget;
import org.cuttle.config.Values;
import org.cuttle.memory.HugePages;
import org.jspecify.annotations.Nullable;

/**
 * One key of a settings file: how its text reaches the builder, and how it is shown. The list is in
 * the order in which they are applied. docs/settings.md is checked against it.
 *
 * @param perType whether it may be followed by a dot and a peer's type
 */
record Setting(
    String key,
    boolean perType,
    Reader reader,
    BiFunction<Settings, @Nullable String, @Nullable Object> shown) {
  interface Reader {
    void read(MessengerBuilder builder, @Nullable String peerType, String text);
  }

  static final List<String> TLS_FILES = List.of("tlsCertificate", "tlsKey", "tlsAuthorities");

  static final List<Setting> ALL =
      List.of(
          plain(
              "name",
              (b, text) -> b.settings.name = Settings.checkText("The name", text),
              s -> s.name),
          plain("type", MessengerBuilder::type, s -> s.type),
          plain("cluster", MessengerBuilder::cluster, s -> s.cluster),
          plain(
              "applicationVersion",
              (b, text) -> b.applicationVersion(Values.amount(text)),
              s -> s.applicationVersion),
          plain(
              "bind",
              (b, text) ->
                  b.settings.binds = Values.list(text).stream().map(Address::parse).toList(),
              s -> Values.showList(s.binds)),
          plain(
              "advertise",
              (b, text) -> b.settings.advertised = Values.isNone(text) ? null : Address.parse(text),
              s -> s.advertised),
          plain(
              "sourceAddress",
              (b, text) ->
                  b.settings.sourceAddress =
                      Values.isNone(text) ? null : InetAddress.ofLiteral(text),
              s -> s.sourceAddress == null ? null : s.sourceAddress.getHostAddress()),
          count("trafficClass", MessengerBuilder::trafficClass, s -> s.trafficClass),
          policy("policy", (old, text) -> old.withPreset(text), Policy::toString),
          policy(
              "queueLimit",
              (old, text) -> old.withQueueLimit(Values.smallAmount(text)),
              policy -> Values.showSize(policy.queueBytes)),
          policy(
              "window",
              (old, text) -> old.withWindow(Values.smallAmount(text)),
              policy -> Values.showSize(policy.windowBytes)),
          policy(
              "lanes",
              (old, text) -> old.withLanes(Values.smallAmount(text)),
              policy -> policy.lanes),
          throttle(
              "throttleBytes",
              (old, text) ->
                  new Settings.Limit(
                      Values.isNone(text) ? Long.MAX_VALUE : Values.amount(text), old.messages()),
              limit -> limit.bytes() == Long.MAX_VALUE ? null : Values.showSize(limit.bytes())),
          throttle(
              "throttleMessages",
              (old, text) ->
                  new Settings.Limit(
                      old.bytes(),
                      Values.isNone(text) ? Integer.MAX_VALUE : Values.smallAmount(text)),
              limit -> limit.messages() == Integer.MAX_VALUE ? null : limit.messages()),
          count("workers", MessengerBuilder::workers, s -> s.workers),
          time("spin", MessengerBuilder::spin, s -> s.spinNanos),
          plain(
              "pinWorkers",
              (b, text) ->
                  b.pinWorkers(
                      Values.list(text).stream().flatMapToInt(Setting::processors).toArray()),
              s -> Values.showList(s.cpus)),
          size(
              "chunkSize",
              (b, bytes) -> b.chunkSize(Math.clamp(bytes, 0, Integer.MAX_VALUE)),
              s -> s.chunkSize),
          size("receiveMemory", MessengerBuilder::receiveMemory, s -> s.receiveBytes),
          size("sendMemory", MessengerBuilder::sendMemory, s -> s.sendBytes),
          size("memoryLimit", MessengerBuilder::memoryLimit, s -> s.memoryBytes),
          plain(
              "bulkMemory",
              (b, text) ->
                  b.bulkMemory(Values.isNone(text) ? Budget.MAX_BYTES : Values.amount(text)),
              s -> s.bulkBytes == Budget.MAX_BYTES ? null : Values.showSize(s.bulkBytes)),
          size("partialMemory", MessengerBuilder::partialMemory, s -> s.partialBytes),
          plain(
              "hugePages",
              (b, text) -> b.hugePages(hugePages(text)),
              s -> s.hugePages.name().toLowerCase(Locale.ROOT)),
          plain(
              "memoryNear",
              (b, text) ->
                  b.settings.memoryNear =
                      Values.isNone(text) ? null : b.memoryNear(text).settings.memoryNear,
              s -> s.memoryNear),
          size("maxMessageSize", MessengerBuilder::maxMessageSize, s -> s.maxMessageBytes),
          size(
              "maxFrontSize",
              (b, bytes) -> b.maxFrontSize(Math.clamp(bytes, 0, Integer.MAX_VALUE)),
              s -> s.maxFrontBytes),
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
          tlsFile(TLS_FILES.get(0)),
          tlsFile(TLS_FILES.get(1)),
          tlsFile(TLS_FILES.get(2)),
          flag("jmx", MessengerBuilder::jmx, s -> s.jmx),
          flag("leakDetection", MessengerBuilder::leakDetection, s -> s.leakDetection));

  /** Returns every setting as text that would set it again. */
  static Map<String, String> showAll(Settings settings) {
    Set<String> types = new TreeSet<>(settings.policies.keySet());
    types.addAll(settings.throttles.keySet());
    Map<String, String> all = new LinkedHashMap<>();
    for (Setting setting : ALL) {
      all.put(setting.key, Objects.toString(setting.shown.apply(settings, null), Values.NONE));
      for (String type : setting.perType ? types : Set.<String>of()) {
        Object value = setting.shown.apply(settings, type);
        if (value != null) {
          all.put(setting.key + "." + type, value.toString());
        }
      }
    }
    return Collections.unmodifiableMap(all);
  }

  private static Setting plain(
      String key,
      BiConsumer<MessengerBuilder, String> reader,
      Function<Settings, @Nullable Object> shown) {
    return new Setting(
        key,
        false,
        (builder, _, text) -> reader.accept(builder, text),
        (settings, _) -> shown.apply(settings));
  }

  private static Setting count(
      String key, ObjIntConsumer<MessengerBuilder> setter, ToIntFunction<Settings> value) {
    return plain(
        key,
        (builder, text) -> setter.accept(builder, Values.smallAmount(text)),
        value::applyAsInt);
  }

  private static Setting size(
      String key, ObjLongConsumer<MessengerBuilder> setter, ToLongFunction<Settings> bytes) {
    return plain(
        key,
        (builder, text) -> setter.accept(builder, Values.amount(text)),
        settings -> Values.showSize(bytes.applyAsLong(settings)));
  }

  private static Setting time(
      String key, BiConsumer<MessengerBuilder, Duration> setter, ToLongFunction<Settings> nanos) {
    return plain(
        key,
        (builder, text) -> setter.accept(builder, Values.time(text)),
        settings -> Values.showTime(nanos.applyAsLong(settings)));
  }

  private static Setting flag(
      String key, BiConsumer<MessengerBuilder, Boolean> setter, Predicate<Settings> value) {
    return plain(
        key,
        (builder, text) -> setter.accept(builder, Values.flag(text)),
        settings -> value.test(settings) ? "on" : "off");
  }

  /** A type's policy starts from the general one. */
  private static Setting policy(
      String key, BiFunction<Policy, String, Policy> change, Function<Policy, Object> shown) {
    Reader reader =
        (builder, type, text) -> {
          if (type == null) {
            builder.policy(change.apply(builder.settings.generalPolicy(), text));
          } else {
            builder.policy(
                type,
                change.apply(
                    builder.settings.policies.getOrDefault(type, builder.settings.generalPolicy()),
                    text));
          }
        };
    return new Setting(
        key,
        true,
        reader,
        (settings, type) -> {
          Policy policy = type == null ? settings.generalPolicy() : settings.policies.get(type);
          return policy == null ? null : shown.apply(policy);
        });
  }

  private static Setting throttle(
      String key,
      BiFunction<Settings.Limit, String, Settings.Limit> change,
      Function<Settings.Limit, @Nullable Object> shown) {
    Reader reader =
        (builder, type, text) -> {
          Settings.Limit limit = change.apply(builder.settings.throttleFor(type), text);
          if (type != null) {
            builder.throttle(type, limit.bytes(), limit.messages());
          } else if (limit.equals(Settings.Limit.NONE)) {
            builder.settings.throttle = null;
          } else {
            builder.throttle(limit.bytes(), limit.messages());
          }
        };
    return new Setting(
        key, true, reader, (settings, type) -> shown.apply(settings.throttleFor(type)));
  }

  private static Setting tlsFile(String key) {
    return plain(
        key,
        (builder, text) ->
            builder.settings.tlsFiles =
                Settings.with(
                    builder.settings.tlsFiles, key, Values.isNone(text) ? Values.NONE : text),
        settings ->
            settings.tlsFiles.getOrDefault(
                key, settings.tls == null ? Values.NONE : "(set in code)"));
  }

  private static HugePages hugePages(String text) {
    return switch (Values.fold(text)) {
      case "required", "require" -> HugePages.REQUIRED;
      case "preferred", "prefer" -> HugePages.PREFERRED;
      case "off", "no", "false", "none", "0", "disabled" -> HugePages.OFF;
      case "on", "yes", "true", "1", "enabled" ->
          throw new IllegalArgumentException(
              "'"
                  + text
                  + "' is ambiguous. Write required, or preferred to fall back to ordinary pages.");
      default ->
          throw new IllegalArgumentException("'" + text + "' is not required, preferred or off");
    };
  }

  private static IntStream processors(String item) {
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
