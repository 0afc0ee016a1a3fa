package org.cuttle.internal.handshake;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Authenticator;
import org.cuttle.Verdict;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.frame.Transcript;
import org.cuttle.internal.link.Authentication;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Secrets;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * The acceptor's end of authentication. It sends a CHALLENGE and collects the dialler's answer. The
 * proof of the secret and the token in that answer are then judged off the worker, since judging
 * may block. The dialler must prove the secret before the acceptor does, so a stranger who dials
 * gets nothing from which to guess the secret. Only the link's worker may use it.
 */
final class Verifier implements Authentication {
  /**
   * What has come of one CHALLENGE.
   *
   * @param refusal null if the dialler has passed
   * @param validNanos how long the verdict on the token holds, or {@link Timer#NEVER}
   */
  record Outcome(GreetedPeer peer, @Nullable Refusal refusal, long validNanos) {
    long expiryNanos(long nowNanos) {
      return validNanos == Timer.NEVER ? Timer.NEVER : nowNanos + validNanos;
    }
  }

  private final MessengerContext messenger;
  private final FramedLink link;
  private final BlockingWork work;
  private final GreetedPeer claimed;
  private final ByteArrayOutputStream token = new ByteArrayOutputStream(0);

  private Transcript transcript = Transcript.EMPTY;

  /** The secret that the dialler has proved. The thread that judges the answer sets it. */
  private volatile byte @Nullable [] secret;

  /** Whom to tell of the outcome. It is set from a CHALLENGE until the answer has come. */
  private BlockingWork.@Nullable Step<Outcome> asker;

  private @Nullable Timer renewals;

  Verifier(Handshakes handshakes, FramedLink link, GreetedPeer claimed) {
    this.messenger = handshakes.messenger;
    this.link = link;
    this.work = new BlockingWork(handshakes, link);
    this.claimed = claimed;
  }

  /** Returns the flags of the CHALLENGE that these settings call for, or 0 if they need none. */
  static int demandsOf(Settings settings) {
    return (settings.secrets == null ? 0 : Greeting.WANTS_SECRET)
        | (settings.authenticator == null ? 0 : Greeting.WANTS_TOKEN);
  }

  /** Sends the handshake's CHALLENGE. */
  void challenge(ByteBuffer hello, Greeting challenge, BlockingWork.Step<Outcome> then)
      throws IOException {
    transcript = transcript.and(hello).and(challenge.encode());
    asker = then;
    link.send(Header.CHALLENGE, challenge.encode());
  }

  /** Asks for the token again, on a link that has been admitted. */
  void askAgain(BlockingWork.Step<Outcome> then) throws IOException {
    asker = then;
    link.send(Header.CHALLENGE, ByteBuffer.allocate(0));
  }

  /** Says that the link has been admitted. {@code timer} is cancelled when the link ends. */
  void renewBy(Timer timer) {
    renewals = timer;
  }

  /** Queues this end's proof for its WELCOME or REFUSE, if the dialler has proved the secret. */
  void prove(int kind, ByteBuffer body) {
    byte[] proved = secret;
    if (proved != null) {
      link.queue(Header.PROOF, 0, ByteBuffer.wrap(transcript.and(body).proof(proved, kind)));
    }
  }

  @Override
  public boolean expects(int kind) {
    return asker != null
        && (kind == Header.PROOF
            || (kind == Header.CREDENTIAL && messenger.settings().authenticator != null));
  }

  @Override
  public void onFrame(int kind, ByteBuffer body) throws IOException {
    if (kind == Header.PROOF) {
      onAnswer(body);
    } else if (body.hasRemaining() && token.size() + body.remaining() <= Header.MAX_TOKEN_BYTES) {
      token.writeBytes(take(body, body.remaining()));
    } else {
      throw new ProtocolException("its token is over 16 KiB, or has an empty part");
    }
  }

  @Override
  public void stop() {
    work.cancel();
    if (renewals != null) {
      renewals.cancel();
    }
  }

  private void onAnswer(ByteBuffer body) throws IOException {
    boolean isRenewal = renewals != null;
    List<byte[]> proofs = isRenewal ? null : readProofs(body);
    byte[] given = token.toByteArray();
    token.reset();
    BlockingWork.Step<Outcome> then = requireNonNull(asker);
    asker = null;

    Transcript said = transcript;
    work.start(
        isRenewal,
        () -> judge(said, proofs, given),
        then,
        why -> then.run(refused(Refusal.FULL, "the check of credentials " + why)));
  }

  private List<byte[]> readProofs(ByteBuffer body) throws ProtocolException {
    int count = (body.remaining() - Token.BYTES) / Transcript.PROOF_BYTES;
    if (count > Secrets.MAX_SECRETS
        || body.remaining() != count * Transcript.PROOF_BYTES + Token.BYTES) {
      throw new ProtocolException("its PROOF has the wrong length");
    }
    List<byte[]> proofs = new ArrayList<>();
    while (proofs.size() < count) {
      proofs.add(take(body, Transcript.PROOF_BYTES));
    }
    transcript = transcript.and(body);
    return proofs;
  }

  /** It may block. {@code proofs} is null if the secret has been proved on this link already. */
  private Outcome judge(Transcript said, @Nullable List<byte[]> proofs, byte[] given) {
    Secrets own = messenger.settings().secrets;
    if (own != null && proofs != null) {
      if (proofs.isEmpty()) {
        return refused(Refusal.UNAUTHENTICATED, "a secret is needed, and the dialler has none");
      }
      List<byte[]> held = own.current(messenger.settings().blockingExecutor, messenger.warnings());
      secret = said.secretOf(proofs, held, Header.PROOF);
      if (secret == null) {
        return refused(Refusal.UNAUTHENTICATED, "the two ends have different secrets");
      }
    }
    Authenticator authenticator = messenger.settings().authenticator;
    return authenticator == null
        ? new Outcome(claimed, null, Timer.NEVER)
        : judgeToken(authenticator, given);
  }

  private Outcome judgeToken(Authenticator authenticator, byte[] given) {
    String text = new String(given, UTF_8);
    Verdict verdict;
    try {
      verdict = requireNonNull(authenticator.authenticate(claimed, given));
    } catch (Throwable e) {
      if (!(e instanceof InterruptedException || Thread.currentThread().isInterrupted())) {
        messenger
            .warnings()
            .warn(
                Warning.CALLBACK_THREW,
                "The authenticator gave no verdict on " + claimed + ": " + Text.withoutMessage(e));
      }
      return refused(Refusal.FULL, "the authenticator cannot judge tokens just now");
    }
    if (verdict.principal().isEmpty()) {
      String reason = text.isEmpty() ? verdict.reason() : verdict.reason().replace(text, "(token)");
      return refused(Refusal.UNAUTHENTICATED, reason);
    }
    long validNanos =
        verdict
            .expiry()
            .map(expiry -> Settings.nanos(Duration.between(Instant.now(), expiry)))
            .orElse(Timer.NEVER);
    return validNanos == 0
        ? refused(Refusal.UNAUTHENTICATED, "the token has expired")
        : new Outcome(claimed.judgedAs(verdict), null, validNanos);
  }

  private Outcome refused(int reason, String text) {
    return new Outcome(claimed, new Refusal(reason, text), 0);
  }

  private static byte[] take(ByteBuffer from, int length) {
    byte[] bytes = new byte[length];
    from.get(bytes);
    return bytes;
  }
}
