package org.cuttle.internal.diagnostics;

import java.io.IOException;
import java.net.InetAddress;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.cert.CertificateParsingException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.cuttle.Address;
import org.cuttle.internal.settings.Addresses;
import org.cuttle.internal.settings.Settings;
import org.cuttle.internal.tls.Credentials;
import org.cuttle.internal.tls.Names;
import org.cuttle.internal.tls.TlsConfig;
import org.cuttle.internal.tls.TlsFiles;
import org.cuttle.metrics.Finding;

/**
 * The {@link org.cuttle.Doctor}'s checks of the certificates that the settings name. Any thread
 * that may block can call it.
 */
public final class CertificateChecks {
  private static final Duration EXPIRY_NOTICE = Duration.ofDays(14);
  private static final String SERVER_AUTH = "1.3.6.1.5.5.7.3.1";
  private static final String CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";

  private CertificateChecks() {}

  /** It finds nothing in a context that the application made, since it cannot see into that. */
  public static List<Finding> examine(Settings settings) {
    TlsConfig tls = settings.tls;
    if (tls == null || !(tls.contexts() instanceof TlsFiles files)) {
      return List.of();
    }
    Credentials credentials = files.credentials();
    Finding authorities =
        dates(
            "tls authorities",
            Collections.max(
                credentials.authorities(), Comparator.comparing(X509Certificate::getNotAfter)));
    PrivateKey key = credentials.key();
    if (key == null) {
      return List.of(
          authorities,
          Finding.ok(
              "tls key",
              "It has none, so it can dial only servers that do not require a certificate"));
    }
    X509Certificate own = credentials.chain().getFirst();
    List<Finding> findings = new ArrayList<>();
    findings.add(
        Finding.ok(
            "tls key",
            "The " + key.getAlgorithm() + " key is that of " + own.getSubjectX500Principal()));
    credentials.chain().forEach(each -> findings.add(dates("tls certificate", each)));
    findings.add(authorities);
    findings.add(trust(credentials));
    findings.add(usage(own, !settings.binds.isEmpty()));
    findings.add(type(settings, tls, own));
    for (Address address :
        !tls.checksHost()
            ? List.<Address>of()
            : settings.advertised != null ? List.of(settings.advertised) : settings.binds) {
      findings.add(name(settings, own, address));
    }
    return findings;
  }

  private static Finding dates(String subject, X509Certificate certificate) {
    Instant now = Instant.now();
    Instant from = certificate.getNotBefore().toInstant();
    Instant until = certificate.getNotAfter().toInstant();
    String name = certificate.getSubjectX500Principal().toString();
    if (now.isAfter(until)) {
      return Finding.problem(subject, name + " expired at " + until, "Renew it.");
    }
    if (now.isBefore(from)) {
      return Finding.problem(
          subject, name + " is not valid until " + from, "Check this machine's clock.");
    }
    return now.plus(EXPIRY_NOTICE).isAfter(until)
        ? Finding.note(subject, name + " expires at " + until, "See that it is renewed in time.")
        : Finding.ok(subject, name + " is valid until " + until);
  }

  /** It is only a note, since clients and servers may have different authorities. */
  private static Finding trust(Credentials credentials) {
    List<X509Certificate> authorities = credentials.authorities();
    boolean leadsThere =
        credentials.chain().stream()
            .anyMatch(
                each ->
                    authorities.contains(each)
                        || authorities.stream().anyMatch(authority -> hasSigned(authority, each)));
    return leadsThere
        ? Finding.ok("tls chain", "It leads to one of the authorities")
        : Finding.note(
            "tls chain",
            "It leads to none of the authorities, so a peer with these settings would refuse it",
            "Add the intermediate certificates to tlsCertificate, or the issuer to tlsAuthorities.");
  }

  private static boolean hasSigned(X509Certificate authority, X509Certificate certificate) {
    try {
      certificate.verify(authority.getPublicKey());
      return true;
    } catch (GeneralSecurityException no) {
      return false;
    }
  }

  private static Finding usage(X509Certificate own, boolean listens) {
    List<String> allowed;
    try {
      allowed = own.getExtendedKeyUsage();
    } catch (CertificateParsingException e) {
      allowed = List.of();
    }
    if (allowed == null
        || (allowed.contains(CLIENT_AUTH) && (!listens || allowed.contains(SERVER_AUTH)))) {
      return Finding.ok("tls usage", listens ? "It may listen and dial" : "It may dial");
    }
    boolean listensOnly = listens && allowed.contains(SERVER_AUTH);
    return new Finding(
        listensOnly ? Finding.Level.NOTE : Finding.Level.PROBLEM,
        "tls usage",
        "Its extended key usage does not let it " + (listens && !listensOnly ? "listen" : "dial"),
        "Have it issued for both serverAuth and clientAuth.");
  }

  /**
   * Whether the type matters is for peers to say. It is taken to matter unless nothing here
   * mentions types.
   */
  private static Finding type(Settings settings, TlsConfig tls, X509Certificate own) {
    if (tls.types().test(own, settings.type)) {
      return Finding.ok("tls type", "It may claim the type '" + settings.type + "'");
    }
    boolean matters = !settings.type.equals(Settings.DEFAULT_TYPE) || settings.typesMatter;
    return new Finding(
        matters ? Finding.Level.PROBLEM : Finding.Level.NOTE,
        "tls type",
        "It is not for the type '"
            + settings.type
            + "', so peers to which types matter will refuse it",
        "Have it issued with OU=" + settings.type + ".");
  }

  /** Peers may dial a bound address by any name that leads to it. */
  private static Finding name(Settings settings, X509Certificate own, Address address) {
    InetAddress literal = Addresses.literal(address);
    List<String> hosts = Names.hosts(own);
    boolean named =
        literal == null
            ? Names.covers(own, address.host())
            : Names.isFor(own, address.host(), literal)
                || (literal.isAnyLocalAddress() && !hosts.isEmpty())
                || (settings.advertised == null
                    && hosts.stream().anyMatch(host -> mayLeadTo(settings, host, literal)));
    return named
        ? Finding.ok("tls names", "For " + address + " it has " + hosts)
        : Finding.problem(
            "tls names",
            "Peers dial " + address.host() + ", and the certificate is for " + hosts,
            "Have it issued with that host as an alternative name, or advertise one that it has.");
  }

  private static boolean mayLeadTo(Settings settings, String host, InetAddress address) {
    try {
      return host.startsWith("*.") || settings.resolver.resolve(host).contains(address);
    } catch (IOException unknown) {
      return false;
    }
  }
}
