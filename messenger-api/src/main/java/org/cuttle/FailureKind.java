package org.cuttle;

import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.cuttle.internal.message.KindMark;

/**
 * Why a request, a stream, a batch or a connection has failed. The kind says what to do next, and
 * {@link Fate#of} says whether a retry could repeat the request. Immutable.
 */
public enum FailureKind {
  /** The call's time ran out. */
  TIMED_OUT,
  /** The caller cancelled the call, or was interrupted. */
  CANCELLED,
  /** This end had no room for the call. {@link Dispatcher#onWritable} says when to try again. */
  BACK_PRESSURED,
  /** The peer cannot be reached, or has shut down. Try another node. */
  PEER_AWAY,
  /** The peer is {@linkplain Messenger#drain draining}. Try another node. */
  PEER_DRAINING,
  /**
   * One end did not admit the other: because of a secret, a token, a certificate, a {@link Gate},
   * the cluster's name or {@code maxConnections}, for example.
   */
  REFUSED,
  /** A fault ended the session, or the peer restarted or gave the session up. */
  SESSION_LOST,
  /** The application at one end or the other has closed the connection. */
  CLOSED,
  /** The peer's handler failed the request. {@link RequestFailedException} has its code. */
  HANDLER_FAILED,
  /**
   * The same call would fail again: it is too large or too deep, its reply does not fit the buffer
   * that was given, or it is a batch that failed with a {@link BatchFailedException}.
   */
  INVALID,
  /** None of the other kinds applies, or the exception is not Cuttle's. */
  OTHER;

  /** Bounds the walk along an exception's causes, which can form a cycle. */
  private static final int MAX_CAUSES = 32;

  /** Returns the kind of a failure, which a future or another exception may have wrapped. */
  public static FailureKind of(Throwable failure) {
    return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
        .limit(MAX_CAUSES)
        .map(FailureKind::ownKindOf)
        .filter(kind -> kind != OTHER)
        .findFirst()
        .orElse(OTHER);
  }

  private static FailureKind ownKindOf(Throwable failure) {
    FailureKind marked = KindMark.on(failure);
    if (marked != null) {
      return marked;
    }
    return switch (failure) {
      case TimeoutException _ -> TIMED_OUT;
      case CancellationException _, InterruptedException _ -> CANCELLED;
      case BackPressureException _ -> BACK_PRESSURED;
      case RequestFailedException _ -> HANDLER_FAILED;
      case BatchFailedException _ -> INVALID;
      default -> OTHER;
    };
  }
}
