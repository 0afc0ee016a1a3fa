package org.cuttle;

import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.cuttle.internal.connection.AsyncConnection;
import org.cuttle.internal.diagnostics.CertificateChecks;
import org.cuttle.internal.diagnostics.CredentialChecks;
import org.cuttle.internal.diagnostics.HostChecks;
import org.cuttle.internal.settings.Settings;
import org.cuttle.memory.os.NoHugePagesException;
import org.cuttle.metrics.Finding;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.TransportUnavailableException;

/**
 * Checks whether a messenger will work on this machine, and says how to mend what will not. Any
 * thread that may block can call it. Each method starts messengers of its own for a moment, and
 * does not change the builder that it is given.
 */
public final class Doctor {
  private static final byte[] GREETING = new byte[64];

  private Doctor() {}

  /**
   * Examines the JVM, the machine and each transport, for a messenger with these settings. It sends
   * a message through each device that seems sound.
   */
  public static List<Finding> examine(MessengerBuilder builder) throws InterruptedException {
    return examine(builder.settings.freeze(), false);
  }

  /**
   * As {@link #examine(MessengerBuilder)}, for a check that decides whether a deployment goes
   * ahead. A finding is a problem only if it would keep these very settings from working. So a
   * faulty transport is a problem only if a bound address or {@link MessengerBuilder#bareSchemes}
   * names it, or if it is the last transport that an address with no scheme falls back on. A port
   * that is in use is a problem.
   */
  public static List<Finding> examineAsConfigured(MessengerBuilder builder)
      throws InterruptedException {
    return examine(builder.settings.freeze(), true);
  }

  private static List<Finding> examine(Settings settings, boolean asConfigured)
      throws InterruptedException {
    List<Finding> findings = new ArrayList<>(HostChecks.examine(settings));
    findings.addAll(CertificateChecks.examine(settings));
    findings.addAll(CredentialChecks.examine(settings));
    List<TransportProvider> worstFirst = transports(settings, findings);
    for (String missing : settings.missingBareSchemes()) {
      findings.add(
          Finding.problem(
              missing, "bareSchemes names it, and its transport is not found", "Add its jar."));
    }
    for (TransportProvider provider : worstFirst) {
      String scheme = provider.scheme();
      boolean needed =
          !asConfigured
              || provider == worstFirst.getFirst()
              || settings.bareSchemes.contains(scheme)
              || settings.binds.stream().anyMatch(bind -> bind.scheme().equals(scheme));
      Consumer<Finding> report = finding -> findings.add(needed ? finding : atMostNote(finding));
      int before = findings.size();
      List<InetAddress> devices =
          provider.examine((long) settings.receiveBytes + settings.sendBytes, report);
      if (asConfigured
          && needed
          && devices.isEmpty()
          && findings.stream()
              .skip(before)
              .noneMatch(each -> each.level() == Finding.Level.PROBLEM)) {
        findings.add(
            Finding.problem(
                scheme,
                "These settings need it, and it cannot be used",
                "Follow the notes above."));
      }
      for (InetAddress local : devices) {
        report.accept(sendThrough(settings, new Address(scheme, local.getHostAddress(), 0)));
      }
    }
    settings.binds.forEach(bind -> findings.add(listenOn(settings, bind, asConfigured)));
    return List.copyOf(findings);
  }

  /**
   * Dials a peer on each transport, and says how far that gets. The peer sees a connection with no
   * messages. A transport's failure is a problem only if it leaves the peer unreachable at this
   * address, and is otherwise a note.
   */
  public static List<Finding> examine(MessengerBuilder builder, Address peer)
      throws InterruptedException {
    Settings settings = builder.settings.freeze();
    List<Finding> findings = new ArrayList<>();
    Set<String> schemes = new LinkedHashSet<>();
    transports(settings, findings).forEach(provider -> schemes.add(provider.scheme()));
    schemes.add(peer.scheme());
    schemes.remove("");
    List<Finding> dials = new ArrayList<>();
    for (String scheme : schemes) {
      dials.add(dial(settings, new Address(scheme, peer.host(), peer.port())));
    }
    boolean reached =
        dials.stream()
            .anyMatch(
                each ->
                    each.level() == Finding.Level.OK
                        && (peer.scheme().isEmpty() || each.subject().equals(peer.scheme())));
    for (Finding dial : dials) {
      boolean needed =
          !reached && (peer.scheme().isEmpty() || dial.subject().equals(peer.scheme()));
      findings.add(needed ? dial : atMostNote(dial));
    }
    return List.copyOf(findings);
  }

  private static Finding atMostNote(Finding finding) {
    return finding.level() == Finding.Level.PROBLEM
        ? Finding.note(finding.subject(), finding.text(), finding.cure())
        : finding;
  }

  /**
   * The doctor is often run beside the service itself, so a port in use is only a note unless it
   * {@code mustBeFree}.
   */
  private static Finding listenOn(Settings settings, Address address, boolean mustBeFree) {
    MessengerBuilder builder = standIn(settings).bind(address);
    builder.settings.servesPeers = false;
    try (Messenger _ = builder.start()) {
      return Finding.ok("port", "It can listen on " + address);
    } catch (IOException e) {
      Finding finding =
          failure(
              "port",
              "It cannot listen on " + address,
              e,
              "Check that the address is this host's, and that no other process has the port.");
      return mustBeFree || !String.valueOf(e.getMessage()).contains("in use")
          ? finding
          : atMostNote(finding);
    }
  }

  private static List<TransportProvider> transports(Settings settings, List<Finding> findings) {
    List<TransportProvider> found = new ArrayList<>(settings.rankedProviders().reversed());
    for (Address bind : settings.binds) {
      TransportProvider named = settings.providers.get(bind.scheme());
      if (named != null && !found.contains(named)) {
        found.add(named);
      }
    }
    if (found.isEmpty()) {
      findings.add(Finding.problem("transports", "None is found", "Add the jar of messenger-tcp."));
    } else if (!settings.providers.containsKey("rdma")) {
      findings.add(
          Finding.note(
              "rdma", "Its transport is not found", "To use RDMA, add the jar of messenger-rdma."));
    }
    return found;
  }

  /**
   * Sends a message through one local address. A single messenger dials itself, so that the test
   * locks just the memory that the real messenger will. TLS is off, because there is no certificate
   * for that address.
   */
  private static Finding sendThrough(Settings settings, Address local) throws InterruptedException {
    MessengerBuilder builder =
        standIn(settings)
            .bind(local)
            .dispatcher((_, request) -> request.reply(Envelope.of(request)));
    builder.settings.tls = null;
    builder.settings.clientCertificates = ClientCertificates.REQUIRED;
    builder.settings.token = null;
    builder.settings.authenticator = null;
    builder.settings.sourceAddress = null;
    try (Messenger messenger = builder.start()) {
      Connection connection =
          messenger.connect(messenger.address(), Policy.lossyClient().withLanes(1));
      try (RetainedMessage reply =
          connection.requestBlocking(
              new Envelope(0).data(GREETING), Duration.ofNanos(settings.handshakeNanos * 2))) {
        return Finding.ok(
            local.scheme(),
            "A message of "
                + reply.data().length()
                + " bytes went through "
                + local.host()
                + " and came back");
      }
    } catch (IOException | TimeoutException e) {
      return failure(
          local.scheme(),
          "No message gets through " + local.host(),
          e,
          "Check that the interface is up, and that no firewall drops its packets.");
    }
  }

  private static Finding dial(Settings settings, Address peer) throws InterruptedException {
    String scheme = peer.scheme();
    try (Messenger messenger = standIn(settings).dispatcher((_, _) -> {}).start()) {
      Connection connection = messenger.connect(peer, Policy.lossyClient().withLanes(1));
      try {
        connection.awaitConnected(Duration.ofNanos(settings.handshakeNanos * 2));
        return Finding.ok(
            scheme,
            "The link came up, and the handshake with "
                + connection.peer().orElseThrow()
                + " is done");
      } catch (IOException e) {
        if (((AsyncConnection) connection).status.hasReachedPeer()) {
          return failure(
              scheme,
              "The link came up, but the handshake failed",
              e,
              "Check that it is a Cuttle messenger, with the same cluster, secret and TLS settings, and that it accepts the token. Its log says more.");
        }
        return rootOf(e) instanceof UnknownHostException
            ? failure(scheme, "No address was found", e, "Check the name, or give an IP address.")
            : failure(
                scheme,
                "No link came up",
                e,
                "Check that the peer listens there with "
                    + scheme
                    + ", and that no firewall is in the way.");
      }
    } catch (IOException | IllegalArgumentException e) {
      return failure(scheme, "Nothing was dialled", e, "Check the address and the settings.");
    }
  }

  private static Finding failure(String scheme, String stage, Exception failure, String usualCure) {
    return switch (rootOf(failure)) {
      case TransportUnavailableException e when !e.cure().isEmpty() ->
          Finding.problem(scheme, stage + ": " + e.reason(), e.cure());
      case NoHugePagesException e -> Finding.problem(scheme, stage + ": " + e.reason(), e.cure());
      case Throwable e -> Finding.problem(scheme, stage + ": " + e.getMessage(), usualCure);
    };
  }

  private static Throwable rootOf(Throwable failure) {
    Throwable cause = failure.getCause();
    return cause instanceof IOException ? rootOf(cause) : failure;
  }

  /**
   * Returns a builder that has the settings, but none of the application's callbacks and addresses.
   */
  private static MessengerBuilder standIn(Settings settings) {
    Settings copy = settings.copy();
    copy.binds = List.of();
    copy.advertised = null;
    copy.executor = null;
    copy.concurrentRequests = 0;
    copy.gate = null;
    copy.placement = null;
    copy.jmx = false;
    copy.bareSchemes =
        settings.bareSchemes.stream().filter(settings.providers::containsKey).toList();
    copy.idleStrategies = null;
    return new MessengerBuilder(copy);
  }
}
