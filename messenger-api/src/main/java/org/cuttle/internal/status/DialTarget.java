package org.cuttle.internal.status;

import java.net.InetAddress;
import org.cuttle.Address;
import org.cuttle.internal.settings.Addresses;
import org.jspecify.annotations.Nullable;

/**
 * The peer that a connection dials, and what the connection expects of that peer. Immutable.
 *
 * @param certificateName the name that the peer's certificate must have
 * @param type the type that the peer must say it is, or null for any
 * @param choosesPolicy whether the peer's type is to choose the policy, once the handshake shows it
 * @param workerHint which of the peer's workers to ask for at first
 */
public record DialTarget(
    Address address,
    String certificateName,
    Origin origin,
    @Nullable String type,
    boolean choosesPolicy,
    int lane,
    int workerHint) {
  /** Who has given the address. */
  public enum Origin {
    APPLICATION,
    PEER_ON_THIS_HOST,
    PEER_ON_ANOTHER_HOST,
    /** The peer has given none that can be dialled, so this end waits for the peer to dial. */
    NOBODY
  }

  public boolean isTheApplications() {
    return origin == Origin.APPLICATION;
  }

  public boolean canBeDialled() {
    return origin != Origin.NOBODY;
  }

  /** Returns whether an address that the name resolves to may be dialled. */
  public boolean allows(InetAddress resolved) {
    return origin != Origin.PEER_ON_ANOTHER_HOST || !Addresses.isOfOneHost(resolved);
  }

  DialTarget ofType(String peerType) {
    return new DialTarget(address, certificateName, origin, peerType, false, lane, workerHint);
  }
}
