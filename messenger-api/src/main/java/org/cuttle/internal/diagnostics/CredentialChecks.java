package org.cuttle.internal.diagnostics;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.cuttle.ClientCertificates;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.settings.AcceptedTokens;
import org.cuttle.internal.settings.Secrets;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.text.Text;
import org.cuttle.metrics.Finding;

/**
 * The {@link org.cuttle.Doctor}'s checks of the secret and the tokens that the settings name. Any
 * thread that may block can call it.
 */
public final class CredentialChecks {
  private CredentialChecks() {}

  public static List<Finding> examine(Settings settings) {
    List<Finding> findings = new ArrayList<>();
    if (settings.secrets != null) {
      findings.add(secret(settings.secrets));
    }
    if (settings.token != null) {
      findings.add(token(settings.token));
    }
    if (settings.authenticator instanceof AcceptedTokens accepted) {
      findings.add(
          accepted.count() > 0
              ? Finding.ok("tokens", "The file of accepted tokens has " + accepted.count())
              : Finding.problem(
                  "tokens", "No token is accepted", "Add a line to acceptedTokensFile."));
    }
    new TreeMap<>(settings.credentialFiles)
        .forEach(
            (key, file) -> {
              if (isOpenToAll(file)) {
                findings.add(
                    Finding.note(key, "Every user may read " + file, "Run chmod 600 on it."));
              }
            });
    if (settings.clientCertificates != ClientCertificates.REQUIRED
        && settings.secrets == null
        && settings.authenticator == null) {
      findings.add(
          Finding.note(
              "tls clients",
              "A dialler needs no certificate, secret or token, so anybody gets in",
              "Unless that is meant, set secretFile or acceptedTokensFile."));
    }
    return findings;
  }

  private static Finding secret(Secrets secrets) {
    try {
      return secrets.read().size() == 1
          ? Finding.ok("secret", "It has one secret, which is long enough")
          : Finding.note(
              "secret",
              "It has an old and a new secret",
              "Remove the old one once every node has the new.");
    } catch (IOException e) {
      return Finding.problem("secret", Text.describe(e), "Mend its file or its supplier.");
    }
  }

  private static Finding token(Callable<byte[]> supplier) {
    try {
      int length = supplier.call().length;
      return length <= Header.MAX_TOKEN_BYTES
          ? Finding.ok("token", "It has a token of " + length + " bytes")
          : Finding.problem("token", "It is over 16 KiB", "Have a shorter one issued.");
    } catch (Exception e) {
      return Finding.problem("token", Text.inert(e.toString()), "Mend its file or its supplier.");
    }
  }

  private static boolean isOpenToAll(Path file) {
    try {
      return Files.getPosixFilePermissions(file).contains(PosixFilePermission.OTHERS_READ);
    } catch (IOException | UnsupportedOperationException unknown) {
      return false;
    }
  }
}
