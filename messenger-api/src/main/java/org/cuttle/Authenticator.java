package org.cuttle;

/**
 * Judges the token of each peer that dials this messenger. It runs on a virtual thread of its own,
 * beside other calls, and may block. It is interrupted if the link ends, or if it takes more than
 * three quarters of {@link MessengerBuilder#handshakeTimeout}.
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
   * @throws Exception if it cannot tell just now, in which case a lossless dialler tries again. The
   *     exception is logged without its message, which might quote the token
   */
  Verdict authenticate(Peer peer, byte[] token) throws Exception;
}
