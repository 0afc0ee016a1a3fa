package org.cuttle;

import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.cuttle.internal.text.Text;

/**
 * Where a messenger listens: {@code tcp://host:port}, {@code rdma://host:port}, or a bare {@code
 * host:port} for the best transport that works. An IPv6 host stands in brackets. Immutable.
 *
 * @param scheme the transport, or empty in a bare address
 * @param host a name or a literal address, without brackets
 * @param port 0 binds any free port
 */
public record Address(String scheme, String host, int port) {
  private static final Pattern FORM =
      Pattern.compile("(?:([^:/]+)://)?(?:\\[([^\\]]+)]|([^:/\\[\\]]+)):(\\d{1,5})/?");
  private static final Pattern SCHEME = Pattern.compile("|[a-z][a-z0-9+.-]{0,15}");
  private static final Pattern HOST = Pattern.compile("[\\w.:%-]{1,220}");

  /** Checks the parts, and puts the scheme in lower case. */
  public Address {
    scheme = scheme.toLowerCase(Locale.ROOT);
    if (!SCHEME.matcher(scheme).matches()) {
      throw new IllegalArgumentException("'" + Text.inert(scheme) + "' is not a scheme");
    }
    if (!HOST.matcher(host).matches()) {
      throw new IllegalArgumentException("'" + Text.inert(host) + "' is not a host");
    }
    if (port < 0 || port > 0xFFFF) {
      throw new IllegalArgumentException("Port " + port + " is not between 0 and 65535");
    }
  }

  /** Parses an address, or throws {@link IllegalArgumentException} with the forms it may take. */
  public static Address parse(String text) {
    Matcher parts = FORM.matcher(text.strip());
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "'%s' is not an address. Write tcp://host:port, rdma://host:port, host:port or [::1]:port."
              .formatted(Text.inert(text)));
    }
    return new Address(
        Objects.requireNonNullElse(parts.group(1), ""),
        parts.group(2) != null ? parts.group(2) : parts.group(3),
        Integer.parseInt(parts.group(4)));
  }

  @Override
  public String toString() {
    return (scheme.isEmpty() ? "" : scheme + "://")
        + (host.contains(":") ? "[" + host + "]" : host)
        + ":"
        + port;
  }
}
