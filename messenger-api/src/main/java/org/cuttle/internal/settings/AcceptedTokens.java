package org.cuttle.internal.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.Authenticator;
import org.cuttle.Peer;
import org.cuttle.Verdict;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;

/**
 * The authenticator behind {@code acceptedTokensFile}. Each line of the file has a principal's
 * name, its token, and perhaps a type. Any thread that may block can call it.
 */
public final class AcceptedTokens implements Authenticator {
  /** A token's holder keeps its link this long at most, once its line has been removed. */
  private static final Duration ACCEPTED_FOR = Duration.ofMinutes(5);

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Accepted(byte[] token, Verdict verdict) {}

  private final Warnings warnings = new Warnings(System::nanoTime);
  private final Path file;
  private final int count;

  AcceptedTokens(Path file) throws IOException {
    this.file = file;
    List<String> problems = new ArrayList<>();
    this.count = read(problems).size();
    if (!problems.isEmpty()) {
      throw new IOException(problems.getFirst());
    }
  }

  /** Returns how many tokens the file had at first. */
  public int count() {
    return count;
  }

  /**
   * A bad line is passed over, so that it neither locks the others out nor keeps a removed one in.
   */
  @Override
  public Verdict authenticate(Peer peer, byte[] token) throws IOException {
    List<String> problems = new ArrayList<>();
    try {
      return read(problems).stream()
          .filter(each -> MessageDigest.isEqual(token, each.token()))
          .findFirst()
          .map(each -> each.verdict().until(Instant.now().plus(ACCEPTED_FOR)))
          .orElse(Verdict.refuse(token.length == 0 ? "a token is needed" : "the token is unknown"));
    } catch (IOException e) {
      problems.add(Text.describe(e));
      throw e;
    } finally {
      if (!problems.isEmpty() && !Thread.currentThread().isInterrupted()) {
        warnings.warn(Warning.BAD_CREDENTIALS, problems.getFirst());
      }
    }
  }

  private Collection<Accepted> read(List<String> problems) throws IOException {
    Map<String, Accepted> byToken = new HashMap<>();
    for (CredentialFiles.Entry entry :
        CredentialFiles.entries(CredentialFiles.ACCEPTED_TOKENS, file)) {
      try {
        String[] words = wordsOf(entry);
        Verdict verdict = Verdict.admit(words[0]);
        Accepted accepted =
            new Accepted(
                words[1].getBytes(UTF_8),
                words.length == 3 ? verdict.vouchingFor(words[2]) : verdict);
        if (byToken.putIfAbsent(words[1], accepted) != null) {
          problems.add(entry.place() + ": an earlier line has the same token");
        }
      } catch (IOException e) {
        problems.add(Text.describe(e));
      }
    }
    return byToken.values();
  }

  private static String[] wordsOf(CredentialFiles.Entry entry) throws IOException {
    String[] words = entry.text().split(" +", -1);
    if (words.length < 2
        || words.length > 3
        || words[0].matches(".*[,:=]")
        || words[1].matches("[:=]|.*,")) {
      throw new IOException(
          entry.place() + ": write a name, its token and perhaps a type, with spaces between");
    }
    CredentialFiles.checkLength("token", words[1], entry.place());
    return words;
  }
}
