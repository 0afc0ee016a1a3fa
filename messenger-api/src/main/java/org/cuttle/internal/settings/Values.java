package org.cuttle.internal.settings;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Converts the values of settings, such as sizes, times and lists, from text and to text. Text that
 * cannot be read, or that could be read in two ways, causes an {@link IllegalArgumentException}. It
 * has no state, so any thread may call it.
 */
public final class Values {
  public static final String NONE = "none";

  private static final Pattern QUANTITY =
      Pattern.compile("([+-]?[\\d.,][\\d.,_' ]*?(?:e[+-]?\\d{1,2})?) *([\\p{L}]*)");
  private static final Pattern SIZE_UNIT =
      Pattern.compile("(?:([kmgt])(?:i|ilo|ega|iga|era|[ie]bi)?)?(?:b|bytes?)?");
  private static final Pattern PART_OF_A_TIME = Pattern.compile("[\\d.,]+ *\\p{L}+");
  private static final List<String> SIZE_UNITS = List.of("B", "KiB", "MiB", "GiB", "TiB");

  private enum TimeUnit {
    H(3_600_000_000_000L, "h|hrs?|hours?"),
    MIN(60_000_000_000L, "m|mins?|minutes?"),
    S(1_000_000_000, "s|secs?|seconds?"),
    MS(1_000_000, "ms|msecs?|millis|milliseconds?"),
    US(1_000, "[uµμ]s|usecs?|micros|microseconds?"),
    NS(1, "ns|nsecs?|nanos|nanoseconds?"),
    D(86_400_000_000_000L, "d|days?");

    final long nanos;
    final String spellings;

    TimeUnit(long nanos, String spellings) {
      this.nanos = nanos;
      this.spellings = spellings;
    }
  }

  private Values() {}

  /** Returns a word without its letter case and its separators. */
  public static String fold(String word) {
    return word.toLowerCase(Locale.ROOT).replaceAll("[-_.\\h]", "");
  }

  public static boolean isNone(String text) {
    return Set.of("", NONE, "null", "off", "no", "false").contains(fold(text));
  }

  public static boolean flag(String text) {
    return switch (fold(text)) {
      case "true", "yes", "y", "on", "1", "enabled", "enable" -> true;
      case "false", "no", "n", "off", "0", "disabled", "disable" -> false;
      default -> throw new IllegalArgumentException("'" + text + "' is neither yes nor no");
    };
  }

  /** Reads a size or a count. Every unit is a power of 1024. */
  public static long amount(String text) {
    String lower = plain(text);
    if (lower.matches("0x\\p{XDigit}{1,15}")) {
      return Long.decode(lower);
    }
    Matcher quantity = QUANTITY.matcher(lower);
    Matcher unit = SIZE_UNIT.matcher(quantity.matches() ? quantity.group(2) : "?");
    if (!unit.matches()) {
      throw new IllegalArgumentException(
          "'" + text + "' is not a number. Write it as 4096, 4k or 4 KiB.");
    }
    int shift = unit.group(1) == null ? 0 : 10 * (1 + "kmgt".indexOf(unit.group(1)));
    return whole(text, quantity.group(1), 1L << shift);
  }

  public static int smallAmount(String text) {
    long amount = amount(text);
    if (amount != (int) amount) {
      throw new IllegalArgumentException("'" + text + "' is too large");
    }
    return (int) amount;
  }

  public static Duration time(String text) {
    String lower = plain(text);
    if (lower.matches("0+")) {
      return Duration.ZERO;
    }
    if (lower.matches("pt(?=\\d)(\\d{1,6}h)?(\\d{1,6}m)?(\\d{1,9}(\\.\\d{1,9})?s)?")) {
      return Duration.parse(lower);
    }
    if (lower.matches("[\\d.,]+")) {
      throw new IllegalArgumentException(
          "'%s' is ambiguous. Give its unit, as in %1$s s or %1$s ms.".formatted(text));
    }
    List<String> parts = PART_OF_A_TIME.matcher(lower).results().map(MatchResult::group).toList();
    if (parts.size() > 1 && PART_OF_A_TIME.matcher(lower).replaceAll("").isBlank()) {
      return parts.stream().map(Values::time).reduce(Duration.ZERO, Duration::plus);
    }
    Matcher quantity = QUANTITY.matcher(lower);
    for (TimeUnit unit : TimeUnit.values()) {
      if (quantity.matches()
          && quantity.group(2).matches(unit.spellings)
          && !lower.startsWith("-")) {
        return Duration.ofNanos(whole(text, quantity.group(1), unit.nanos));
      }
    }
    throw new IllegalArgumentException(
        "'" + text + "' is not a length of time. Write it as 500ms, 2 s or 5 min.");
  }

  /** Reads items with commas or spaces between them. */
  public static List<String> list(String text) {
    String items = text.matches("\\[.*]") ? text.substring(1, text.length() - 1) : text;
    return isNone(items)
        ? List.of()
        : Stream.of(items.split("[,;\\h]+", -1))
            .map(item -> item.replaceAll("[\"'“”]", ""))
            .filter(item -> !item.isEmpty())
            .toList();
  }

  public static String showSize(long bytes) {
    int unit =
        bytes == 0 ? 0 : Math.min(Long.numberOfTrailingZeros(bytes) / 10, SIZE_UNITS.size() - 1);
    return (bytes >> (10 * unit)) + " " + SIZE_UNITS.get(unit);
  }

  public static String showTime(long nanos) {
    TimeUnit unit =
        nanos == 0
            ? TimeUnit.S
            : Stream.of(TimeUnit.values())
                .filter(each -> nanos % each.nanos == 0)
                .findFirst()
                .orElseThrow();
    return nanos / unit.nanos + " " + unit.name().toLowerCase(Locale.ROOT);
  }

  public static String showList(List<?> items) {
    return items.isEmpty()
        ? NONE
        : items.stream().map(String::valueOf).collect(Collectors.joining(", "));
  }

  /** Returns the one of {@code known} that takes the fewest edits to reach. */
  public static String nearest(String word, Collection<String> known) {
    String wanted = fold(word);
    return known.stream()
        .min(Comparator.comparingInt(each -> distance(wanted, fold(each))))
        .orElseThrow();
  }

  private static int distance(String from, String to) {
    int[] row = IntStream.rangeClosed(0, to.length()).toArray();
    for (int i = 0; i < from.length(); i++) {
      int diagonal = row[0]++;
      for (int j = 1; j < row.length; j++) {
        int replaced = diagonal + (from.charAt(i) == to.charAt(j - 1) ? 0 : 2);
        diagonal = row[j];
        row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
      }
    }
    return row[to.length()];
  }

  private static String plain(String text) {
    return text.toLowerCase(Locale.ROOT).replaceAll("\\h+", " ").strip();
  }

  /** In 1,500 and 1.500 the mark is either kind, unless only one reading gives a whole number. */
  private static long whole(String text, String digits, long unit) {
    String number = digits.strip();
    boolean grouped = number.matches("[+-]?[1-9]\\d{0,2}([.,_' ])\\d{3}(\\1\\d{3})*");
    boolean mayBeDecimal =
        number.matches("[+-]?\\d*[.,]\\d+") && (unit > 1 || number.matches(".*\\.0+"));
    if (grouped && mayBeDecimal) {
      throw new IllegalArgumentException(
          "'%s' is ambiguous. Write it with no mark between thousands, or with fewer decimals."
              .formatted(text));
    }
    try {
      String decimal =
          grouped ? number.replaceAll("[.,_' ]", "") : number.replace("_", "").replace(',', '.');
      BigDecimal scaled = new BigDecimal(decimal).multiply(BigDecimal.valueOf(unit));
      return (unit > 1 ? scaled.setScale(0, RoundingMode.HALF_UP) : scaled).longValueExact();
    } catch (NumberFormatException | ArithmeticException e) {
      throw new IllegalArgumentException(
          "'" + text + "' is not a whole number, or is too large", e);
    }
  }
}
