package org.cuttle.internal.status;

import java.security.cert.X509Certificate;
import java.util.Objects;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.tls.Names;
import org.jspecify.annotations.Nullable;

/**
 * Identifies one <i>run</i> of a messenger, by what the messenger shows in a handshake. A messenger
 * that restarts keeps its name but has a new {@code instance}, and so is another run. Immutable.
 *
 * @param certified the identity in its certificate, if the link has TLS
 */
public record Node(long instance, String name, @Nullable String certified) {
  public static Node of(long instance, String name, @Nullable X509Certificate certificate) {
    return new Node(instance, name, certificate == null ? null : Names.identity(certificate));
  }

  public static Node of(Greeting greeting, @Nullable X509Certificate certificate) {
    return of(greeting.instance(), greeting.name(), certificate);
  }

  /** Returns whether {@code other} is this run, or what this node would be after a restart. */
  public boolean isSameNodeAs(Node other) {
    return name.equals(other.name) && Objects.equals(certified, other.certified);
  }
}
