package org.cuttle.grpc.call;

import io.grpc.Attributes;
import io.grpc.Grpc;
import io.grpc.InternalChannelz;
import io.grpc.InternalChannelz.SocketOptions;
import io.grpc.InternalChannelz.SocketStats;
import io.grpc.InternalChannelz.TransportStats;
import io.grpc.SecurityLevel;
import io.grpc.internal.GrpcAttributes;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Objects;
import javax.net.ssl.SSLSession;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.LinkInfo;
import org.jspecify.annotations.Nullable;

/** What gRPC's interceptors and channelz can learn of a connection. */
public final class TransportAttributes {
  private TransportAttributes() {}

  /** Describes the link that a connection has. It must have had one. */
  public static Attributes.Builder of(Connection connection) {
    LinkInfo link = connection.lastLink().orElseThrow();
    Attributes.Builder attributes =
        Attributes.newBuilder()
            .set(Grpc.TRANSPORT_ATTR_LOCAL_ADDR, link.localAddress())
            .set(Grpc.TRANSPORT_ATTR_REMOTE_ADDR, link.remoteAddress())
            .set(
                GrpcAttributes.ATTR_SECURITY_LEVEL,
                link.tls().isPresent() ? SecurityLevel.PRIVACY_AND_INTEGRITY : SecurityLevel.NONE);
    link.tls().ifPresent(session -> attributes.set(Grpc.TRANSPORT_ATTR_SSL_SESSION, session));
    return attributes;
  }

  /** A listening socket has no {@code figures}. */
  public static SocketStats statsOf(Attributes attributes, @Nullable TransportStats figures) {
    SSLSession session = attributes.get(Grpc.TRANSPORT_ATTR_SSL_SESSION);
    return new SocketStats(
        figures,
        Objects.requireNonNullElse(
            attributes.get(Grpc.TRANSPORT_ATTR_LOCAL_ADDR), new InetSocketAddress(0)),
        attributes.get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR),
        new SocketOptions.Builder().build(),
        session == null ? null : new InternalChannelz.Security(new InternalChannelz.Tls(session)));
  }

  /** A name is not looked up, since that would block. */
  public static InetSocketAddress socketAddressOf(Address address) {
    try {
      return new InetSocketAddress(InetAddress.ofLiteral(address.host()), address.port());
    } catch (IllegalArgumentException isName) {
      return InetSocketAddress.createUnresolved(address.host(), address.port());
    }
  }

  /** Uses the IP address if there is one, so that the host's name is not resolved again. */
  public static Address addressOf(String scheme, InetSocketAddress socket) {
    String host =
        socket.isUnresolved() ? socket.getHostString() : socket.getAddress().getHostAddress();
    return new Address(scheme, host, socket.getPort());
  }
}
