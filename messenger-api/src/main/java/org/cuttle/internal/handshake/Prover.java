package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.Callable;
import org.cuttle.FailureKind;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.frame.Transcript;
import org.cuttle.internal.link.Authentication;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.message.KindMark;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.settings.Secrets;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.text.Text;
import org.jspecify.annotations.Nullable;

/**
 * The dialler's end of authentication. It answers each CHALLENGE with this end's token and its
 * proof of the secret, and checks the acceptor's proof. Only its worker may use it.
 */
final class Prover implements Authentication {
  private static final byte[] NO_TOKEN = {};

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Held(List<byte[]> secrets, byte[] token) {}

  private final MessengerContext messenger;
  private final FramedLink link;
  private final BlockingWork work;
  private final boolean wantsToken;
  private final Token nonce;
  private final Transcript transcript;

  private List<byte[]> secrets = List.of();
  private byte @Nullable [] acceptorsProof;
  private boolean hasAnswered;
  private boolean isAdmitted;

  /** Makes one for a transcript that has HELLO and CHALLENGE. */
  Prover(Handshakes handshakes, FramedLink link, Greeting challenge, Transcript greetings) {
    this.messenger = handshakes.messenger;
    this.link = link;
    this.work = new BlockingWork(handshakes, link);
    this.wantsToken = challenge.has(Greeting.WANTS_TOKEN);
    this.nonce = Token.random(messenger.random());
    this.transcript = greetings.and(nonce.appendTo(ByteBuffer.allocate(0)));
  }

  /** Answers the handshake's CHALLENGE. */
  void start() throws IOException {
    Secrets own = messenger.settings().secrets;
    work.start(
        false,
        () ->
            new Held(
                own == null
                    ? List.of()
                    : own.current(messenger.settings().blockingExecutor, messenger.warnings()),
                fetchToken()),
        held -> {
          secrets = held.secrets();
          ByteBuffer proofs = ByteBuffer.allocate(secrets.size() * Transcript.PROOF_BYTES);
          secrets.forEach(secret -> proofs.put(transcript.proof(secret, Header.PROOF)));
          answer(held.token(), nonce.appendTo(proofs.flip()));
        },
        why -> {
          throw KindMark.mark(
              new IOException("the supplier of this end's token " + why), FailureKind.REFUSED);
        });
  }

  /** Returns whether the acceptor has proved that it holds the secret, and sent this very frame. */
  boolean isProved(int kind, ByteBuffer body) {
    return acceptorsProof != null
        && transcript.and(body).secretOf(List.of(acceptorsProof), secrets, kind) != null;
  }

  /** The acceptor has sent WELCOME, and from now on can only ask for the token again. */
  void onAdmitted() {
    isAdmitted = true;
    secrets = List.of();
  }

  @Override
  public boolean expects(int kind) {
    return hasAnswered
        && (isAdmitted
            ? kind == Header.CHALLENGE && wantsToken
            : kind == Header.PROOF && acceptorsProof == null);
  }

  @Override
  public void onFrame(int kind, ByteBuffer body) throws IOException {
    if (kind == Header.CHALLENGE) {
      renew();
    } else if (body.remaining() == Transcript.PROOF_BYTES) {
      acceptorsProof = new byte[Transcript.PROOF_BYTES];
      body.get(acceptorsProof);
    } else {
      throw new ProtocolException("its PROOF has the wrong length");
    }
  }

  @Override
  public void stop() {
    work.cancel();
  }

  /** If the supplier fails, the answer has no token, and the acceptor asks again later. */
  private void renew() throws IOException {
    hasAnswered = false;
    work.start(
        true,
        this::fetchToken,
        token -> answer(token, ByteBuffer.allocate(0)),
        why -> {
          messenger
              .warnings()
              .warn(Warning.BAD_CREDENTIALS, "The supplier of the token " + Text.inert(why));
          answer(NO_TOKEN, ByteBuffer.allocate(0));
        });
  }

  /** It may block. A token goes only to an acceptor that TLS has identified. */
  private byte[] fetchToken() throws Exception {
    Callable<byte[]> supplier = messenger.settings().token;
    if (supplier == null || !wantsToken || !link.hasTls()) {
      return NO_TOKEN;
    }
    byte[] token = requireNonNull(supplier.call(), "it returned null").clone();
    if (token.length > Header.MAX_TOKEN_BYTES) {
      throw new IOException("its token has " + token.length + " bytes, and the limit is 16 KiB");
    }
    return token;
  }

  private void answer(byte[] token, ByteBuffer proof) throws IOException {
    hasAnswered = true;
    for (int at = 0; at < token.length; at += Header.MAX_CONTROL_BYTES) {
      int length = Math.min(token.length - at, Header.MAX_CONTROL_BYTES);
      link.send(Header.CREDENTIAL, ByteBuffer.wrap(token, at, length));
    }
    link.send(Header.PROOF, proof);
  }
}
