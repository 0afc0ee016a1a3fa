package org.cuttle.internal.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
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
  private volatile List<Accepted> latest;

  AcceptedTokens(Path file) throws IOException {
    this.file = file;
    this.latest = read(file);
  }

  public int count() {
    return latest.size();
  }

  /** A file that is half replaced, or wrong, leaves the last good tokens in use. */
  @Override
  public Verdict authenticate(Peer peer, byte[] token) {
    try {
      latest = read(file);
    } catch (IOException e) {
      if (!Thread.currentThread().isInterrupted()) {
        warnings.warn(Warning.BAD_CREDENTIALS, "Keeping the tokens in use. " + Text.describe(e));
      }
    }
    return latest.stream()
        .filter(each -> MessageDigest.isEqual(token, each.token()))
        .findFirst()
        .map(each -> each.verdict().until(Instant.now().plus(ACCEPTED_FOR)))
        .orElse(Verdict.refuse(token.length == 0 ? "a token is needed" : "the token is unknown"));
  }

  private static List<Accepted> read(Path file) throws IOException {
    List<Accepted> all = new ArrayList<>();
    for (CredentialFiles.Entry entry :
        CredentialFiles.entries(CredentialFiles.ACCEPTED_TOKENS, file)) {
      String[] words = entry.text().replaceFirst(" +#.*", "").split(" +", -1);
      if (words.length < 2
          || words.length > 3
          || words[0].matches(".*[,:=]")
          || words[1].matches("[:=]|.*,")) {
        throw new IOException(
            entry.place() + ": write a name, its token and perhaps a type, with spaces between");
      }
      CredentialFiles.checkLength("token", words[1], entry.place());
      Verdict verdict = Verdict.admit(words[0]);
      all.add(
          new Accepted(
              words[1].getBytes(UTF_8),
              words.length == 3 ? verdict.vouchingFor(words[2]) : verdict));
    }
    return all;
  }
}
