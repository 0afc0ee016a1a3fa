package org.cuttle.ratis;

import java.io.IOException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.X509ExtendedKeyManager;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.security.TlsConf;
import org.apache.ratis.security.TlsConf.CertificatesConf;
import org.apache.ratis.security.TlsConf.KeyManagerConf;
import org.apache.ratis.security.TlsConf.TrustManagerConf;
import org.apache.ratis.thirdparty.io.netty.handler.ssl.JdkSslContext;
import org.apache.ratis.thirdparty.io.netty.handler.ssl.SslProvider;
import org.apache.ratis.util.NettyUtils;
import org.cuttle.Tls;
import org.jspecify.annotations.Nullable;

/**
 * Translates the TLS that an application has configured for Ratis's gRPC transport into Cuttle's
 * {@link Tls}, for one server or client. Ratis has a general configuration, and <i>variants</i>
 * that override it for calls between servers, from clients and from administrators. The parameters'
 * keys are written out here as strings, so that ratis-grpc need not be on the class path. Any
 * thread may use it.
 */
final class GrpcTls {
  private static final String GENERAL = "raft.grpc.tls.conf";
  private static final String SERVER = "raft.grpc.server.tls.conf";
  private static final String CLIENT = "raft.grpc.client.tls.conf";
  private static final String ADMIN = "raft.grpc.admin.tls.conf";

  private final Parameters parameters;

  /** The variants that gRPC would use at this end. The first is for the port that Cuttle takes. */
  private final List<String> variants;

  private GrpcTls(Parameters parameters, List<String> variants) {
    this.parameters = parameters;
    this.variants = variants;
  }

  static GrpcTls ofServer(Parameters parameters) {
    return new GrpcTls(parameters, List.of(SERVER, CLIENT, ADMIN));
  }

  static GrpcTls ofClient(Parameters parameters) {
    return new GrpcTls(parameters, List.of(CLIENT, ADMIN));
  }

  /**
   * Returns the same TLS in Cuttle's form. It returns null only if no variant is configured at all.
   *
   * @throws IllegalArgumentException if Cuttle cannot do what the configuration asks
   * @throws IOException if its keys or certificates cannot be used
   */
  @Nullable Tls translate() throws IOException {
    String ownKey = keyInEffect(variants.getFirst());
    TlsConf own = get(ownKey);
    if (own == null) {
      for (String other : List.of(SERVER, CLIENT, ADMIN)) {
        if (get(other) != null) {
          throw refusal(
              other + " leaves some calls in the clear, and Cuttle secures all calls or none",
              "Set " + GENERAL + " in its place");
        }
      }
      return null;
    }
    for (String variant : variants) {
      String key = keyInEffect(variant);
      TlsConf conf = get(key);
      if (conf != null) {
        check(key, conf);
        if (!credentialsOf(conf).equals(credentialsOf(own))) {
          throw refusal(
              "%s has other keys or authorities than %s, and Cuttle has one port for all calls"
                  .formatted(key, ownKey),
              "Give both the same configuration");
        }
      }
    }
    return toTls(own);
  }

  /** As in gRPC, a variant that is not set falls back on the general configuration. */
  private String keyInEffect(String variant) {
    return get(variant) != null ? variant : GENERAL;
  }

  private @Nullable TlsConf get(String key) {
    return parameters.get(key, TlsConf.class);
  }

  private static void check(String key, TlsConf conf) {
    if (!conf.isMutualTls()) {
      throw refusal(
          key + " is not mutual, and Cuttle asks both ends for a certificate",
          "Turn on mutual TLS and give each client a certificate");
    }
    KeyManagerConf keys = conf.getKeyManager();
    if (keys == null) {
      throw refusal(key + " has no key", "Give it a key and a certificate");
    }
    if (keys.getKeyManager() != null && !(keys.getKeyManager() instanceof X509ExtendedKeyManager)) {
      throw refusal(
          key + " has a key manager that the JDK's SSLEngine cannot use",
          "Make it an X509ExtendedKeyManager");
    }
    TrustManagerConf trust = conf.getTrustManager();
    if (trust.getTrustManager() == null && trust.getTrustCertificates() == null) {
      throw refusal(key + " names no authorities", "Give it trust certificates or a trust manager");
    }
    List<String> protocols = conf.getProtocols();
    if (protocols != null && !protocols.isEmpty() && !protocols.contains("TLSv1.3")) {
      throw refusal(
          key + " allows only " + protocols + ", and Cuttle speaks only TLS 1.3",
          "Add TLSv1.3 to its protocols");
    }
    if (conf.getCipherSuites() != null && !conf.getCipherSuites().isEmpty()) {
      throw refusal(
          key + " lists cipher suites, and Cuttle uses those that the JVM enables",
          "Move the list to the system properties jdk.tls.server.cipherSuites and jdk.tls.client.cipherSuites");
    }
  }

  /** Returns a value that is equal for configurations with the same keys and the same trust. */
  private static List<@Nullable Object> credentialsOf(TlsConf conf) {
    KeyManagerConf keys = conf.getKeyManager();
    TrustManagerConf trust = conf.getTrustManager();
    return Arrays.<@Nullable Object>asList(
        keys.getKeyManager() != null
            ? keys.getKeyManager()
            : keys.isFileBased() ? keys.getPrivateKey().getFile() : keys.getPrivateKey().get(),
        valueOf(keys.getKeyCertificates()),
        trust.getTrustManager(),
        valueOf(trust.getTrustCertificates()),
        conf.getJsseProviderName());
  }

  private static @Nullable Object valueOf(@Nullable CertificatesConf certificates) {
    if (certificates == null) {
      return null;
    }
    if (certificates.isFileBased()) {
      return certificates.getFile();
    }
    List<X509Certificate> all = new ArrayList<>();
    certificates.get().forEach(all::add);
    return all;
  }

  /** Cuttle reads files itself, so that renewed ones take effect. Ratis reads every other form. */
  private static Tls toTls(TlsConf conf) throws IOException {
    KeyManagerConf keys = conf.getKeyManager();
    CertificatesConf authorities = conf.getTrustManager().getTrustCertificates();
    if (keys.getKeyManager() == null
        && keys.isFileBased()
        && authorities != null
        && authorities.isFileBased()
        && conf.getJsseProviderName() == null) {
      return Tls.fromPem(
          keys.getKeyCertificates().getFile().toPath(),
          keys.getPrivateKey().getFile().toPath(),
          authorities.getFile().toPath());
    }
    // The JDK's context has the key and the authorities, and so it dials as well as it accepts.
    SSLContext context =
        ((JdkSslContext)
                NettyUtils.initSslContextBuilderForServer(conf)
                    .sslProvider(SslProvider.JDK)
                    .build())
            .context();
    // Cuttle never resumes a TLS session, so the caches would only fill.
    context.getClientSessionContext().setSessionCacheSize(1);
    context.getServerSessionContext().setSessionCacheSize(1);
    return Tls.of(context);
  }

  private static IllegalArgumentException refusal(String cause, String cure) {
    return new IllegalArgumentException(
        "Cuttle cannot use Ratis's TLS configuration: %s. %s, or configure Cuttle's own TLS in the file that %s names."
            .formatted(cause, cure, CuttleRpcType.SETTINGS_KEY));
  }
}
