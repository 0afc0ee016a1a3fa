package org.cuttle;

import static java.util.Objects.requireNonNull;

import java.security.Principal;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What an {@link Authenticator} has decided. Immutable. */
public final class Verdict {
  private record Named(String getName) implements Principal {
    @Override
    public String toString() {
      return getName;
    }
  }

  private final @Nullable Principal principal;
  private final @Nullable Instant expiry;
  private final @Nullable String type;
  private final String reason;

  private Verdict(
      @Nullable Principal principal,
      @Nullable Instant expiry,
      @Nullable String type,
      String reason) {
    this.principal = principal;
    this.expiry = expiry;
    this.type = type;
    this.reason = reason;
  }

  /**
   * Admits the peer, for as long as its link lasts. {@link Peer#principal} returns this very
   * object, so it can carry roles or a tenant. A session belongs to the principal's name, and no
   * token with another name can resume the session or renew its link.
   */
  public static Verdict admit(Principal principal) {
    requireNonNull(principal.getName(), "A principal needs a name");
    return new Verdict(principal, null, null, "");
  }

  /** As {@link #admit(Principal)}, for a principal that has only a name. */
  public static Verdict admit(String name) {
    return admit(new Named(name));
  }

  /** Refuses the peer. {@code reason} is logged, and its first 255 bytes are sent to the peer. */
  public static Verdict refuse(String reason) {
    return new Verdict(null, null, null, requireNonNull(reason));
  }

  /**
   * Returns this verdict with an expiry. The peer is asked for another token when half the time is
   * left, and loses its link if none has been admitted by {@code expiry}.
   */
  public Verdict until(Instant expiry) {
    return new Verdict(principal, requireNonNull(expiry), type, reason);
  }

  /**
   * Returns this verdict with a {@linkplain Peer#type type} that the peer may claim. A peer that
   * says it has this type is believed, and needs no certificate for the type.
   */
  public Verdict vouchingFor(String type) {
    return new Verdict(principal, expiry, requireNonNull(type), reason);
  }

  /** Returns who the peer is, unless it is refused. */
  public Optional<Principal> principal() {
    return Optional.ofNullable(principal);
  }

  /** Returns when the verdict expires, if it does. */
  public Optional<Instant> expiry() {
    return Optional.ofNullable(expiry);
  }

  /** Returns the type that the verdict vouches for, if any. */
  public Optional<String> type() {
    return Optional.ofNullable(type);
  }

  /** Returns why the peer is refused, or an empty text if it is admitted. */
  public String reason() {
    return reason;
  }
}
