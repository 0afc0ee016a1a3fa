package org.cuttle;

/**
 * Judges the token of each peer that dials this messenger. Each call runs on a virtual thread of
 * its own, possibly at the same time as other calls, and may block. The thread is interrupted if
 * the link ends, or if the call takes more than three quarters of {@link
 * MessengerBuilder#handshakeTimeout}.
 */
@FunctionalInterface
public interface Authenticator {
  /**
   * Returns whom a token stands for, or why it is refused. It is called for each new link, before
   * any message moves on that link, and again before a verdict expires.
   *
   * @param peer what the dialler says of itself, with its certificate if it showed one
   * @param token what the dialler's {@link MessengerBuilder#token} gave. It is empty if the dialler
   *     has no token
   * @throws Exception if the token cannot be judged just now, in which case a lossless dialler
   *     tries again. The exception is logged without its message, which might quote the token
   */
  Verdict authenticate(Peer peer, byte[] token) throws Exception;
}
