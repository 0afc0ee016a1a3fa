package org.cuttle.grpc;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.InsecureServerCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.ServerBuilder;
import io.grpc.ServerCredentials;
import io.grpc.TlsServerCredentials;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.cuttle.Address;

/** A transport under test. The suite sees nothing else of it. */
enum Ends {
  NETTY,
  CUTTLE,
  CUTTLE_ON_SHM,
  CUTTLE_WITH_TLS;

  /** Set in the guest that scripts/roce-vm boots, where Cuttle then runs over RDMA. */
  static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");

  static final String HOST = ROCE_ADDRESS == null ? "127.0.0.1" : ROCE_ADDRESS;

  /** Long enough for an emulated processor. No passing test waits it out. */
  static final long PATIENCE_SECONDS = ROCE_ADDRESS == null ? 20 : 200;

  /**
   * On an emulated processor, a JVM's first link can take longer than the default time-outs allow.
   * These time-outs are half of {@link #PATIENCE_SECONDS}, so that a waiting test outlasts one of
   * them.
   */
  private static final Map<String, String> EMULATED_SETTINGS =
      Map.of(
          "handshakeTimeout", PATIENCE_SECONDS / 2 + " s",
          "silenceTimeout", PATIENCE_SECONDS / 2 + " s");

  /**
   * Returns the transports that the suite runs on. To stay quick, mvn verify takes only Netty and
   * Cuttle's TCP. scripts/long-tests names the others in the property {@code cuttle.ends}.
   */
  static List<Ends> all() {
    String names =
        ROCE_ADDRESS != null ? "CUTTLE" : System.getProperty("cuttle.ends", "NETTY,CUTTLE");
    return Stream.of(names.split(",", -1)).map(Ends::valueOf).toList();
  }

  /** For the tests that bring credentials of their own, or to which TLS adds nothing. */
  static List<Ends> withoutTls() {
    return all().stream().filter(each -> each != CUTTLE_WITH_TLS).toList();
  }

  ServerBuilder<?> server(int port) {
    try {
      return server(
          port,
          this != CUTTLE_WITH_TLS
              ? InsecureServerCredentials.create()
              : Certificates.usual()
                  .server()
                  .trustManager(pem())
                  .clientAuth(TlsServerCredentials.ClientAuth.REQUIRE)
                  .build());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  ServerBuilder<?> server(int port, ServerCredentials credentials) {
    return this == NETTY
        ? NettyServerBuilder.forAddress(new InetSocketAddress(HOST, port), credentials)
        : patient(CuttleServerBuilder.forAddress(new Address(scheme(), HOST, port), credentials));
  }

  /** A socket address names no transport, so Cuttle listens on all that work. */
  ServerBuilder<?> server(InetSocketAddress address, ServerCredentials credentials) {
    return this == NETTY
        ? NettyServerBuilder.forAddress(address, credentials)
        : patient(CuttleServerBuilder.forAddress(address, credentials));
  }

  ManagedChannelBuilder<?> channel(InetSocketAddress address, ChannelCredentials credentials) {
    return this == NETTY
        ? NettyChannelBuilder.forAddress(address, credentials)
        : patient(CuttleChannelBuilder.forAddress(address, credentials));
  }

  ManagedChannelBuilder<?> channel(int port) {
    return channel(port, credentials());
  }

  ManagedChannelBuilder<?> channel(int port, ChannelCredentials credentials) {
    return this == NETTY
        ? NettyChannelBuilder.forAddress(HOST, port, credentials)
        : patient(
            Grpc.newChannelBuilder("cuttle:" + scheme() + "://" + HOST + ":" + port, credentials));
  }

  /** Such a target names no transport. Cuttle finds the only one that its servers listen on. */
  ManagedChannelBuilder<?> channel(String target) {
    return this == NETTY
        ? NettyChannelBuilder.forTarget(target, credentials())
        : patient(CuttleChannelBuilder.forTarget(target, credentials()));
  }

  private static ServerBuilder<?> patient(CuttleServerBuilder builder) {
    return ROCE_ADDRESS == null ? builder : builder.configure(EMULATED_SETTINGS);
  }

  private static ManagedChannelBuilder<?> patient(ManagedChannelBuilder<?> builder) {
    return ROCE_ADDRESS == null
        ? builder
        : ((CuttleChannelBuilder) builder).configure(EMULATED_SETTINGS);
  }

  private ChannelCredentials credentials() {
    try {
      return this != CUTTLE_WITH_TLS
          ? InsecureChannelCredentials.create()
          : Certificates.usual().client().keyManager(pem(), Certificates.usual().key()).build();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private String scheme() {
    return this == CUTTLE_ON_SHM ? "shm" : ROCE_ADDRESS == null ? "tcp" : "rdma";
  }

  private static InputStream pem() {
    return Certificates.usual().certificate();
  }
}
