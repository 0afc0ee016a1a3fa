package org.cuttle.examples.options;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads and writes sizes such as 64, 4k, 4KiB and 1M. Every unit is a power of 1024. */
public final class Size implements ITypeConverter<Integer> {
  private static final Pattern FORM = Pattern.compile("(\\d{1,10}) ?(?:([kmg])i?)?b?");

  @Override
  public Integer convert(String text) {
    Matcher parts = FORM.matcher(text.strip().toLowerCase(Locale.ROOT));
    if (parts.matches()) {
      int shift = parts.group(2) == null ? 0 : 10 * (1 + "kmg".indexOf(parts.group(2)));
      long number = Long.parseLong(parts.group(1));
      if (number <= (1 << 30) >> shift) {
        return (int) number << shift;
      }
    }
    throw new TypeConversionException(
        "'" + text + "' is not a size of up to 1 GiB. Write it as 64, 4k, 4KiB or 1M.");
  }

  public static String format(int bytes) {
    return bytes > 0 && bytes % (1 << 20) == 0
        ? (bytes >> 20) + " MiB"
        : bytes > 0 && bytes % 1024 == 0 ? (bytes >> 10) + " KiB" : bytes + " B";
  }
}
