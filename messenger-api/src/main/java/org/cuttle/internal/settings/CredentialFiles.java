package org.cuttle.internal.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.cuttle.internal.frame.Header;

/**
 * Reads the files of secrets and of tokens. No error quotes what is in a file, or the name of a
 * file that does not exist, since that name may be the secret itself. Any thread that may block can
 * call it.
 */
public final class CredentialFiles {
  public static final String SECRET = "secretFile";
  public static final String TOKEN = "tokenFile";
  public static final String ACCEPTED_TOKENS = "acceptedTokensFile";

  private static final String HOW_TO_MAKE = " Make one with: openssl rand -base64 32";
  private static final Pattern NOT_TEXT = Pattern.compile("[\\uFFFD\\p{Cntrl}]");

  record Entry(String text, String place) {}

  private CredentialFiles() {}

  static List<byte[]> secrets(Path file) throws IOException {
    List<Entry> entries = entries(SECRET, file);
    if (entries.isEmpty() || entries.size() > Secrets.MAX_SECRETS) {
      throw new IOException(
          "%s has %d lines that are not comments. It needs one secret, or an old and a new.%s"
              .formatted(file, entries.size(), HOW_TO_MAKE));
    }
    for (Entry entry : entries) {
      checkLength("secret", entry.text(), entry.place());
    }
    return entries.stream().map(each -> each.text().getBytes(UTF_8)).toList();
  }

  static byte[] token(Path file) throws IOException {
    List<Entry> entries = entries(TOKEN, file);
    if (entries.size() != 1) {
      throw new IOException(
          "%s has %d lines that are not comments. It needs one, with the token."
              .formatted(file, entries.size()));
    }
    byte[] token = entries.getFirst().text().getBytes(UTF_8);
    if (token.length > Header.MAX_TOKEN_BYTES) {
      throw new IOException("The token in " + file + " is over 16 KiB");
    }
    return token;
  }

  static void checkLength(String what, String text, String place) throws IOException {
    if (text.getBytes(UTF_8).length < Secrets.MIN_BYTES) {
      throw new IOException(
          "%s: the %s is too short. It needs %d characters or more.%s"
              .formatted(place, what, Secrets.MIN_BYTES, HOW_TO_MAKE));
    }
  }

  /** Returns the lines that are not empty once their comments are taken off. */
  static List<Entry> entries(String key, Path file) throws IOException {
    if (Files.notExists(file)) {
      Path directory = file.toAbsolutePath().getParent();
      throw new IOException(
          "%s names no file that exists%s. It takes the name of a file, and not what is in it."
              .formatted(
                  key,
                  directory != null && Files.isDirectory(directory) ? " in " + directory : ""));
    }
    List<String> lines = SettingsFile.linesOf(file);
    List<Entry> entries = new ArrayList<>();
    for (int i = 0; i < lines.size(); i++) {
      Entry entry = new Entry(lines.get(i).replaceFirst("(?:^| +)#.*", ""), file + ":" + (i + 1));
      if (entry.text().isEmpty()) {
        continue;
      }
      if (NOT_TEXT.matcher(entry.text()).find()) {
        throw new IOException(entry.place() + ": this is not text in UTF-8." + HOW_TO_MAKE);
      }
      entries.add(entry);
    }
    return entries;
  }
}
