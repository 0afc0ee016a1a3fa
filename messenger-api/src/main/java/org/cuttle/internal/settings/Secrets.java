package org.cuttle.internal.settings;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;

/**
 * The shared secrets that a messenger holds: one, or an old and a new. Any thread that may block
 * can call it.
 */
public final class Secrets {
  public static final int MIN_BYTES = 16;
  public static final int MAX_SECRETS = 2;

  private final Callable<List<byte[]>> source;
  private volatile List<byte[]> latest;

  /** Asks the source at once, so that a mistake is found before the start. */
  public Secrets(Callable<List<byte[]>> source) throws IOException {
    this.source = source;
    this.latest = read();
  }

  /** Asks the source again. If it fails or is wrong, the last good secrets stay in use. */
  public List<byte[]> current(Warnings warnings) {
    try {
      latest = read();
    } catch (IOException e) {
      if (!Thread.currentThread().isInterrupted()) {
        warnings.warn(Warning.BAD_CREDENTIALS, "Keeping the secret in use. " + Text.describe(e));
      }
    }
    return latest;
  }

  public List<byte[]> read() throws IOException {
    List<byte[]> secrets;
    try {
      secrets = source.call().stream().map(Objects::requireNonNull).map(byte[]::clone).toList();
    } catch (IOException e) {
      throw e;
    } catch (Exception e) {
      throw new IOException("The supplier of secrets has failed: " + e, e);
    }
    if (secrets.isEmpty() || secrets.size() > MAX_SECRETS) {
      throw new IOException("Give one secret, or an old and a new, and not " + secrets.size());
    }
    if (secrets.stream().anyMatch(each -> each.length < MIN_BYTES)) {
      throw new IOException("A secret is too short: it needs " + MIN_BYTES + " bytes or more");
    }
    return secrets;
  }
}
