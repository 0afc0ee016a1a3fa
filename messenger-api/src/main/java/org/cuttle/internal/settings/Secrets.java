package org.cuttle.internal.settings;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.internal.text.Text;
import org.jspecify.annotations.Nullable;

/**
 * The shared secrets that a messenger holds: one, or an old and a new. Any thread that may block
 * can call it.
 */
public final class Secrets {
  public static final int MIN_BYTES = 16;
  public static final int MAX_SECRETS = 2;

  /** How long a handshake waits for the source, before it uses the last good secrets. */
  private static final long PATIENCE_NANOS = 1_000_000_000;

  private record Reading(FutureTask<?> task, long startNanos) {}

  private final Callable<List<byte[]>> source;
  private volatile List<byte[]> latest;
  private @Nullable Reading reading;

  /** Asks the source at once, so that a mistake is found before the start. */
  public Secrets(Callable<List<byte[]>> source) throws IOException {
    this.source = source;
    this.latest = read();
  }

  /** Asks the source again. If it fails, is wrong or is slow, the last good secrets stay in use. */
  public List<byte[]> current(Executor executor, Warnings warnings) {
    Reading joined = readOn(executor);
    try {
      joined
          .task()
          .get(joined.startNanos() + PATIENCE_NANOS - System.nanoTime(), TimeUnit.NANOSECONDS);
    } catch (ExecutionException e) {
      keep(String.valueOf(requireNonNull(e.getCause()).getMessage()), warnings);
    } catch (TimeoutException e) {
      keep("Its source has not answered for a second or more.", warnings);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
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
      throw new IOException("The supplier of secrets has returned null", e);
    }
    if (secrets.isEmpty() || secrets.size() > MAX_SECRETS) {
      throw new IOException("Give one secret, or an old and a new, and not " + secrets.size());
    }
    if (secrets.stream().anyMatch(each -> each.length < MIN_BYTES)) {
      throw new IOException("A secret is too short: it needs " + MIN_BYTES + " bytes or more");
    }
    return secrets;
  }

  /**
   * Starts a reading of the source, unless one is under way. Handshakes that overlap wait for the
   * same reading, so a source that hangs holds only one thread.
   */
  private synchronized Reading readOn(Executor executor) {
    if (reading == null || reading.task().isDone()) {
      FutureTask<?> task = new FutureTask<>(() -> latest = read());
      executor.execute(task);
      reading = new Reading(task, System.nanoTime());
    }
    return reading;
  }

  private static void keep(String why, Warnings warnings) {
    warnings.warn(Warning.BAD_CREDENTIALS, "Keeping the secret in use. " + Text.inert(why));
  }
}
