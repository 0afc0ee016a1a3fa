package org.cuttle.grpc.call;

import io.grpc.Attributes;
import io.grpc.Grpc;
import io.grpc.SecurityLevel;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Peer;

/** What gRPC's interceptors can learn of a connection. */
public final class TransportAttributes {
  private TransportAttributes() {}

  public static Attributes of(Connection connection) {
    InetSocketAddress remote = socketAddressOf(connection.address());
    Attributes.Builder attributes =
        Attributes.newBuilder().set(Grpc.TRANSPORT_ATTR_REMOTE_ADDR, remote);
    connection.messenger().addresses().stream()
        .findFirst()
        .ifPresent(local -> attributes.set(Grpc.TRANSPORT_ATTR_LOCAL_ADDR, socketAddressOf(local)));
    connection
        .peer()
        .flatMap(Peer::certificate)
        .ifPresent(
            certificate ->
                attributes.set(
                    Grpc.TRANSPORT_ATTR_SSL_SESSION, new PeerSession(certificate, remote)));
    return attributes.build();
  }

  public static SecurityLevel securityOf(Attributes attributes) {
    return attributes.get(Grpc.TRANSPORT_ATTR_SSL_SESSION) == null
        ? SecurityLevel.NONE
        : SecurityLevel.PRIVACY_AND_INTEGRITY;
  }

  /** A name is not looked up, since that would block. */
  public static InetSocketAddress socketAddressOf(Address address) {
    try {
      return new InetSocketAddress(InetAddress.ofLiteral(address.host()), address.port());
    } catch (IllegalArgumentException isName) {
      return InetSocketAddress.createUnresolved(address.host(), address.port());
    }
  }
}
