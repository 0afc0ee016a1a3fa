package org.cuttle.internal.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.text.ParseException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.cuttle.internal.text.Text;

/**
 * Cuts a settings file into {@link Line}s. It accepts the encodings, quotes and escapes that
 * editors and {@link Properties#store} produce. Any thread that may block can call it.
 */
public final class SettingsFile {
  private static final int MAX_BYTES = 1 << 20;
  private static final int MAX_LINE_CHARS = 4096;

  private static final Pattern NOTHING =
      Pattern.compile("(?i)(?:[#;!].*|//.*|---|\\[ *(?:cuttle|global) *] *(?:[#;].*)?)?");

  /** A key ends at its sign, or at a space if an address follows or there is no sign. */
  private static final Pattern PAIR =
      Pattern.compile(
          "(?:(?i:export) )?(?<key>[^ =:]++(?= ++[^ =:]*+:[^ ])|[^=:]++(?=[=:])|[^ =:]++) *+[=:]? *+(?<rest>.*)");

  /** What may follow a value in quotes: a comma or a semicolon, and then a comment. */
  private static final Pattern QUOTED =
      Pattern.compile("(" + Line.IN_QUOTES + ") *+[;,]? *+(?:(?:[#;]|//).*)?");

  private static final Pattern COMMENT = Pattern.compile("(?:^| )(?:[#;]|//)");

  /** Without quotes, each of these is more likely another syntax than part of a value. */
  private static final Pattern FOREIGN =
      Pattern.compile("^>|(?<!\\\\)(?:=|# )|\\$\\{|/\\*|^\"[^\"]*$|^'[^']*$|^“[^”]*$");

  /**
   * Only a value with one of the escapes that Properties writes is read as its are, so Windows
   * paths stay whole.
   */
  private static final Pattern ESCAPED = Pattern.compile("\\\\(?:[:=#! ]|u\\p{XDigit}{4})");

  private SettingsFile() {}

  /** Returns the settings, and adds to {@code problems} for each line that is not one. */
  public static List<Line> read(Path file, List<String> problems) throws IOException {
    List<Line> lines = new ArrayList<>();
    List<String> texts = linesOf(file);
    for (int number = 0; number < texts.size(); ) {
      String text = texts.get(number++);
      String place = file + ":" + number;
      if (NOTHING.matcher(text).matches()) {
        continue;
      }
      while ((text.endsWith(" \\") || text.endsWith(",\\"))
          && number < texts.size()
          && text.length() <= MAX_LINE_CHARS) {
        text = text.substring(0, text.length() - 1) + texts.get(number++);
      }
      try {
        lines.add(parse(text, place));
      } catch (ParseException e) {
        problems.add(place + ": " + e.getMessage());
      }
    }
    return lines;
  }

  /** Returns a file's lines, without invisible characters or spaces at their ends. */
  static List<String> linesOf(Path file) throws IOException {
    return decode(file)
        .replaceAll("[\\uFEFF\\u200B\\u001A]", "")
        .replaceAll("\\h", " ")
        .lines()
        .map(String::strip)
        .toList();
  }

  private static Line parse(String text, String place) throws ParseException, IOException {
    Matcher pair = PAIR.matcher(text);
    if (text.length() > MAX_LINE_CHARS
        || text.startsWith("[")
        || text.startsWith("- ")
        || !pair.matches()) {
      throw new ParseException("this is not a setting. Write one to a line, as workers = 4.", 0);
    }
    Matcher quoted = QUOTED.matcher(pair.group("rest"));
    String value = quoted.matches() ? quoted.group(1) : withoutComment(pair.group("rest"));
    if (Pattern.compile("[\\uFFFD\\x00]").matcher(pair.group("key") + value).find()) {
      throw new ParseException("this is not text that can be read. Save the file as UTF-8.", 0);
    }
    if (!quoted.matches() && FOREIGN.matcher(value).find()) {
      boolean isSecret = pair.group("key").matches("(?i).*(password|secret|token).*");
      throw new ParseException(
          (isSecret ? "its value" : "'" + Text.inert(value) + "'")
              + " is ambiguous. If all of it is the value, put it in a pair of quotes.",
          0);
    }
    return Line.of(pair.group("key"), unescape(value), place);
  }

  /** A byte-order mark of UTF-16 starts with a byte that UTF-8 never has. */
  private static String decode(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(MAX_BYTES + 1);
      if (bytes.length > MAX_BYTES) {
        throw new IOException("it is over 1 MiB");
      }
      return new String(
          bytes, bytes.length > 0 && (bytes[0] & 0xFF) >= 0xFE ? StandardCharsets.UTF_16 : UTF_8);
    } catch (NoSuchFileException | AccessDeniedException e) {
      throw new IOException(
          "Cannot read " + file + (Files.exists(file) ? ": permission denied" : ": no such file"),
          e);
    } catch (IOException e) {
      throw new IOException("Cannot read " + file + ": " + e.getMessage(), e);
    }
  }

  private static String withoutComment(String rest) {
    String value = COMMENT.split(rest, 2)[0].strip();
    return value.endsWith(";") || value.endsWith(",")
        ? value.substring(0, value.length() - 1)
        : value;
  }

  private static String unescape(String value) throws IOException {
    if (!ESCAPED.matcher(value).find()) {
      return value;
    }
    Properties one = new Properties();
    one.load(
        new StringReader(
            "key=" + value.replaceAll("(?<!\\\\)\\\\u(?!\\p{XDigit}{4})", "\\\\\\\\u")));
    return one.getProperty("key", "");
  }
}
