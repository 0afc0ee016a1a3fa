package org.cuttle.internal.tls;

import java.net.InetAddress;
import java.security.cert.CertificateParsingException;
import java.security.cert.X509Certificate;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.security.auth.x500.X500Principal;
import org.jspecify.annotations.Nullable;

/**
 * Reads the names in a verified certificate: who its holder is, which organisational units it has,
 * and which hosts it is for. It has no state, so any thread may call it.
 */
public final class Names {
  private static final int DNS_NAME = 2;
  private static final int IP_ADDRESS = 7;

  /** In RFC 2253 form a separator inside a value is escaped, so it cannot start an attribute. */
  private static final Pattern ATTRIBUTE = Pattern.compile("(?:\\\\.|[^,+\\\\])++");

  private Names() {}

  /**
   * Returns what stays the same when a certificate is renewed: its subject, or else its other
   * names.
   */
  public static String identity(X509Certificate certificate) {
    String subject = certificate.getSubjectX500Principal().getName(X500Principal.CANONICAL);
    return !subject.isEmpty()
        ? subject
        : alternatives(certificate).stream()
            .map(
                name ->
                    name.get(0)
                        + ":"
                        + (name.get(1) instanceof byte[] raw
                            ? HexFormat.of().formatHex(raw)
                            : name.get(1)))
            .sorted()
            .toList()
            .toString();
  }

  /** Returns the subject's organisational units. */
  public static Set<String> units(X509Certificate certificate) {
    return ATTRIBUTE
        .matcher(certificate.getSubjectX500Principal().getName())
        .results()
        .map(MatchResult::group)
        .filter(each -> each.startsWith("OU="))
        .map(each -> each.substring("OU=".length()))
        .collect(Collectors.toSet());
  }

  /**
   * Returns whether the certificate names exactly this host. A wildcard does not count, because
   * many hosts can have the same wildcard, and so it identifies none of them.
   */
  public static boolean isFor(
      X509Certificate certificate, String host, @Nullable InetAddress literal) {
    return alternatives(certificate).stream()
        .anyMatch(
            name ->
                name.get(1) instanceof String text
                    && (literal == null
                        ? name.get(0).equals(DNS_NAME)
                            && usualSpelling(text).equals(usualSpelling(host))
                        : name.get(0).equals(IP_ADDRESS)
                            && text.equals(usualSpelling(literal.getHostAddress()))));
  }

  /**
   * Returns whether a dialler of this name would accept it, as it does a wildcard for the first
   * label.
   */
  public static boolean covers(X509Certificate certificate, String name) {
    return isFor(certificate, name, null)
        || (name.contains(".")
            && isFor(certificate, "*" + name.substring(name.indexOf('.')), null));
  }

  /** Returns the names and addresses that it is for. */
  public static List<String> hosts(X509Certificate certificate) {
    return alternatives(certificate).stream()
        .filter(name -> name.get(0).equals(DNS_NAME) || name.get(0).equals(IP_ADDRESS))
        .map(name -> name.get(1).toString())
        .toList();
  }

  /**
   * Drops what a certificate never has: capitals, a final dot, an IPv6 address's zone, and short
   * forms of an address.
   */
  static String usualSpelling(String host) {
    String plain = host.toLowerCase(Locale.ROOT).replaceFirst("\\.$|%.*", "");
    try {
      return InetAddress.ofLiteral(plain).getHostAddress();
    } catch (IllegalArgumentException isName) {
      return plain;
    }
  }

  /** Returns whether it is a name that resolves, though the rules for host names forbid it. */
  static boolean isUnusual(String host) {
    return Pattern.compile("_|(?:^|\\.)-|-(?:\\.|$)").matcher(host).find();
  }

  private static Collection<List<?>> alternatives(X509Certificate certificate) {
    try {
      return Objects.requireNonNullElse(certificate.getSubjectAlternativeNames(), List.of());
    } catch (CertificateParsingException unreadable) {
      return List.of();
    }
  }
}
