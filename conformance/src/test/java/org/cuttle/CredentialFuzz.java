package org.cuttle;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.internal.frame.Transcript;

/**
 * Plays either end of a handshake against a victim that has a secret and an authenticator. The
 * script says whether each proof is sound. The victim must never have a link on which none was.
 */
final class CredentialFuzz {
  private static final byte[] SECRET = SecretTest.OLD.getBytes(UTF_8);
  private static final byte[] NOTHING = {};
  private static final RoguePeer ROGUE = new RoguePeer();
  private static final SteppedMessenger VICTIM = newVictim();

  private final Script script;
  private Transcript transcript = Transcript.EMPTY;
  private boolean hasProved;

  private CredentialFuzz(Script script) {
    this.script = script;
  }

  static void run(byte[] input) {
    CredentialFuzz fuzz = new CredentialFuzz(new Script(input));
    ROGUE.reading = true;
    while (fuzz.script.hasMore()) {
      fuzz.act();
      SteppedMessenger.settle(VICTIM);
      Fuzz.check(
          fuzz.hasProved
              || VICTIM.messenger.connections().stream().allMatch(each -> each.peer().isEmpty()),
          "a stranger got in");
    }
    SteppedMessenger.finish(VICTIM);
  }

  private static SteppedMessenger newVictim() {
    try {
      MessengerBuilder builder =
          Messenger.builder("victim")
              .transport(ROGUE)
              .bind("rogue://127.0.0.1:1")
              .secret(SecretTest.secrets(SecretTest.NEW, SecretTest.OLD));
      ROGUE.victim =
          new SteppedMessenger(Internals.resolveInPlace(builder, Duration.ZERO, _ -> List.of()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Internals.setAuthenticator(
        ROGUE.victim.messenger,
        (_, token) ->
            switch (token.length % 4) {
              case 0 -> Verdict.admit("alice").until(Instant.now().plusSeconds(2));
              case 1 -> Verdict.admit("bob");
              case 2 -> Verdict.refuse(new String(token, UTF_8));
              default -> throw new IOException("on purpose");
            });
    return ROGUE.victim;
  }

  private void act() {
    switch (script.next() % 10) {
      case 0 -> sayHello();
      case 1 -> challenge();
      case 2 -> send(Header.CREDENTIAL, new byte[script.next() << script.next() % 5]);
      case 3 -> proveAsDialler();
      case 4 -> answerAsAcceptor();
      case 5 -> ROGUE.sync(script);
      case 6 -> VICTIM.nowNanos += script.next() * 10_000_000L;
      case 7 -> send(Header.CREDENTIAL + script.next() % 3, script.take(script.next()));
      case 8 -> ROGUE.toggleReading();
      default -> send(Header.HELLO + script.next() % 11, script.take(script.next() % 32));
    }
  }

  private void sayHello() {
    ROGUE.dialVictim();
    SteppedMessenger.settle(VICTIM);
    byte[] hello = RoguePeer.greeting(script.next(), script.next() % 8);
    send(Header.HELLO, hello);
    transcript =
        Transcript.EMPTY.and(ByteBuffer.wrap(hello)).and(ROGUE.lastHeard(Header.CHALLENGE));
  }

  private void proveAsDialler() {
    ByteBuffer nonce = new Token(0, script.next()).appendTo(ByteBuffer.allocate(0));
    byte[] proof = proof(transcript.and(nonce), Header.PROOF);
    send(
        Header.PROOF,
        ByteBuffer.allocate(proof.length + Token.BYTES).put(proof).put(nonce).array());
  }

  private void challenge() {
    VICTIM.messenger.connect("rogue://127.0.0.1:2").send(0, new byte[10]);
    SteppedMessenger.settle(VICTIM);
    byte[] challenge =
        RoguePeer.greeting(script.next(), Greeting.WANTS_SECRET ^ (script.next() % 32));
    transcript =
        Transcript.EMPTY.and(ROGUE.lastHeard(Header.HELLO)).and(ByteBuffer.wrap(challenge));
    send(Header.CHALLENGE, challenge);
    ByteBuffer answer = ROGUE.lastHeard(Header.PROOF);
    transcript = transcript.and(answer.position(Math.max(0, answer.limit() - Token.BYTES)));
  }

  private void answerAsAcceptor() {
    int reason = script.next() % 9;
    int kind = reason == 0 ? Header.WELCOME : Header.REFUSE;
    byte[] body =
        reason == 0
            ? RoguePeer.greeting(0, Greeting.LOSSLESS)
            : RoguePeer.bytesOf(new Refusal(reason, "no").encode());
    send(Header.PROOF, proof(transcript.and(ByteBuffer.wrap(body)), kind));
    send(kind, body);
  }

  private byte[] proof(Transcript said, int kind) {
    byte[] proof = said.proof(SECRET, kind);
    int damage = script.next();
    proof[damage % proof.length] ^= (byte) (damage % 2);
    hasProved |= damage % 2 == 0;
    return proof;
  }

  private static void send(int kind, byte[] body) {
    ROGUE.frame(kind, 0, 0, body, NOTHING);
    SteppedMessenger.settle(VICTIM);
  }
}
