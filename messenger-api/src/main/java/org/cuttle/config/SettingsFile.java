package org.cuttle.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cuts a file into {@link Line}s, however an editor or {@link Properties#store} has saved it. */
public final class SettingsFile {
  private static final int MAX_BYTES = 1 << 20;

  private static final Pattern NOTHING =
      Pattern.compile("(?i)(?:[#;!].*|//.*|---|\\[ *cuttle *] *(?:[#;].*)?)?");

  /** A key ends at its sign, or at a space if it has none. */
  private static final Pattern PAIR =
      Pattern.compile(
          "(?:(?i:export) +)?(?<key>[^=:]+?(?= *(?:=|:(?!//|\\d{1,5}\\b(?<= \\S{1,255}:\\d{1,5}))))|[^ =:]+) *[=:]? *(?<rest>.*)");

  /** A value may end in a comma or a semicolon, and then a comment. */
  private static final Pattern VALUE =
      Pattern.compile(
          "(?:(?<quoted>"
              + Line.IN_QUOTES
              + ") *[;,]? *(?:(?:[#;]|//).*)?|(?<bare>.*?) *[;,]?(?:(?:^| +)(?:[#;]|//).*)?)");

  /**
   * Only a value with one of the escapes that Properties writes is read as its are, so Windows
   * paths stay whole.
   */
  private static final Pattern ESCAPED = Pattern.compile("\\\\(?:[:=#! ]|u\\p{XDigit}{4})");

  private SettingsFile() {}

  /** Returns the settings, and adds to {@code problems} for each line that is not one. */
  public static List<Line> read(Path file, List<String> problems) throws IOException {
    List<Line> lines = new ArrayList<>();
    int number = 0;
    for (String raw : decode(file).lines().toList()) {
      String text = raw.replaceAll("[\\uFEFF\\u200B\\u001A]", "").replaceAll("\\h", " ").strip();
      String place = file + ":" + ++number;
      if (NOTHING.matcher(text).matches()) {
        continue;
      }
      Matcher pair = PAIR.matcher(text);
      if (text.length() > 4096 || text.startsWith("[") || !pair.matches()) {
        problems.add(place + ": this is not a setting. Write one to a line, as workers = 4.");
        continue;
      }
      String value = withoutComment(pair.group("rest"));
      if (value.matches("\"[^\"]*|'[^']*|“[^”]*")) {
        problems.add(place + ": a quote is not closed");
        continue;
      }
      Line line = Line.of(pair.group("key"), unescape(value), place);
      if ((line.key() + line.value()).matches(".*[\\uFFFD\\x00].*")) {
        problems.add(place + ": this is not text that can be read. Save the file as UTF-8.");
        break;
      }
      lines.add(line);
    }
    return lines;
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
    Matcher value = VALUE.matcher(rest);
    return value.matches()
        ? Objects.requireNonNullElse(value.group("quoted"), value.group("bare"))
        : rest;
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
