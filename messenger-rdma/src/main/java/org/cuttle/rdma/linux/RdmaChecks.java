package org.cuttle.rdma.linux;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.cuttle.metrics.Finding;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.region.LockedMemory;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;

/**
 * The RDMA checks of the {@code doctor} command. They examine each thing that RDMA needs of this
 * machine, and report what is missing.
 */
public final class RdmaChecks {
  private static final Path DEVICES = Sysfs.DEVICES;
  private static final Path DEVICE_FILES = Path.of("/dev/infiniband");

  /** A link's two receive buffers, at the default chunk size. */
  private static final long LINK_BUFFER_BYTES = 32 * 1024;

  private record Usable(
      InetAddress address,
      String device,
      int port,
      int mtu,
      boolean memoryWindows,
      boolean sharedQueues,
      int pinnedBytesPerLink) {}

  private final Consumer<Finding> findings;

  private RdmaChecks(Consumer<Finding> findings) {
    this.findings = findings;
  }

  /** Returns an address of each port that should work. */
  public static List<InetAddress> run(long clusterBytes, Consumer<Finding> findings) {
    if (!LinuxVerbs.isSupported()) {
      findings.accept(Finding.problem("rdma", "It needs Linux on x86-64 or Arm64", "Use tcp://."));
      return List.of();
    }
    RdmaChecks checks = new RdmaChecks(findings);
    List<String> devices = Sysfs.list(DEVICES);
    boolean loaded = checks.checkLibraries();
    boolean open = !devices.isEmpty() && checks.checkDeviceFiles();
    List<Usable> usable = loaded && open ? checks.findAddresses() : List.of();
    if (devices.isEmpty()) {
      findings.accept(
          Finding.problem(
              "rdma devices",
              "This machine has no RDMA device",
              "Load its driver, or make a soft one: rdma link add rxe0 type rxe netdev eth0. Without one, use tcp://."));
    }
    List<InetAddress> sound = new ArrayList<>();
    for (String device : devices) {
      sound.addAll(checks.checkDevice(device, usable, loaded && open));
    }
    return checks.checkLockLimit(clusterBytes, usable) ? sound : List.of();
  }

  private boolean checkLibraries() {
    if (!RdmaChecks.class.getModule().isNativeAccessEnabled()) {
      return problem(
          "native access",
          "It is off, so the verbs libraries cannot be loaded",
          LinuxVerbs.nativeAccessCure());
    }
    try {
      var _ = LinuxVerbs.libraries();
      findings.accept(
          Finding.ok(
              "verbs libraries", LinuxVerbs.IBVERBS + " and " + LinuxVerbs.RDMACM + " are loaded"));
      return true;
    } catch (TransportUnavailableException e) {
      return problem("verbs libraries", e.reason(), e.cure());
    }
  }

  private boolean checkDeviceFiles() {
    List<String> files =
        Sysfs.list(DEVICE_FILES).stream()
            .filter(name -> name.matches("rdma_cm|uverbs\\d+"))
            .toList();
    if (!files.contains("rdma_cm") || files.size() < 2) {
      return problem(
          "device files",
          DEVICE_FILES + " lacks rdma_cm or a uverbs file",
          "Load rdma_ucm and ib_uverbs. Give a container the directory: --device /dev/infiniband.");
    }
    List<String> denied =
        files.stream().filter(name -> !Files.isWritable(DEVICE_FILES.resolve(name))).toList();
    if (!denied.isEmpty()) {
      return problem(
          "device files",
          "This user may not open " + String.join(", ", denied),
          "Give it read and write access to " + DEVICE_FILES + ", as rdma-core's udev rules do.");
    }
    findings.accept(Finding.ok("device files", "This user may open " + String.join(", ", files)));
    return true;
  }

  private List<Usable> findAddresses() {
    List<Usable> usable = new ArrayList<>();
    try {
      LinuxVerbs verbs = LinuxVerbs.load();
      Verbs.Channel channel = verbs.openChannel();
      try {
        for (InetAddress address : verbs.usableAddresses()) {
          Verbs.DatagramId id = channel.newDatagramId();
          try {
            Verbs.Device device = id.bind(new InetSocketAddress(address, 0)) ? id.device() : null;
            if (device != null) {
              Verbs.Domain domain = device.openDomain();
              try {
                usable.add(
                    new Usable(
                        address,
                        device.name(),
                        Byte.toUnsignedInt(((LinuxId) id).portNumber()),
                        id.mtu(),
                        DeviceRegistration.canMakeMemoryWindow(domain),
                        DeviceRegistration.canMakeSharedQueue(domain),
                        domain.pinnedBytesPerLink()));
              } finally {
                domain.close();
              }
            }
          } finally {
            id.destroy();
          }
        }
      } finally {
        channel.close();
      }
    } catch (IOException e) {
      problem(
          "verbs libraries",
          "They cannot open a device: " + e.getMessage(),
          "Install the device's provider: on Debian, ibverbs-providers.");
    }
    return usable;
  }

  /**
   * A port that is down is only noted while another has an address, since spare ports are common.
   */
  private List<InetAddress> checkDevice(
      String device, List<Usable> usable, boolean addressesAreKnown) {
    List<InetAddress> sound = new ArrayList<>();
    DeviceKind kind = Sysfs.kindOf(device);
    if (kind != DeviceKind.SUPPORTED) {
      TransportUnavailableException refusal = kind.refusal(device);
      findings.accept(
          new Finding(
              usable.isEmpty() ? Finding.Level.PROBLEM : Finding.Level.NOTE,
              device,
              refusal.reason(),
              refusal.cure()));
      return sound;
    }
    String node = Sysfs.read(DEVICES.resolve(device, "device", "numa_node"));
    for (String number : Sysfs.list(DEVICES.resolve(device, "ports"))) {
      Path port = DEVICES.resolve(device, "ports", number);
      String subject = device + " port " + number;
      String text =
          stateOf(device, number)
              + ", "
              + Sysfs.read(port.resolve("link_layer"))
              + (node.matches("\\d+") ? ", NUMA node " + node : "");
      List<Usable> own =
          usable.stream()
              .filter(each -> each.device().equals(device) && number.equals("" + each.port()))
              .toList();
      boolean hasAnother =
          usable.stream()
              .anyMatch(each -> !own.contains(each) && isActive(each.device(), "" + each.port()));
      Finding.Level level = hasAnother ? Finding.Level.NOTE : Finding.Level.PROBLEM;
      if (!isActive(device, number)) {
        findings.accept(
            new Finding(
                level,
                subject,
                "The port is down: " + text,
                "Check its cable and its switch, and bring its interface up (rdma link, ip link set up). InfiniBand needs a subnet manager."));
      } else if (!own.isEmpty()) {
        findings.accept(
            Finding.ok(
                subject,
                text
                    + ", MTU "
                    + own.getFirst().mtu()
                    + ", at "
                    + own.stream()
                        .map(each -> each.address().getHostAddress())
                        .collect(Collectors.joining(", "))));
        own.stream()
            .map(Usable::address)
            .min(
                Comparator.comparing(InetAddress::isLinkLocalAddress)
                    .thenComparing(each -> each.getAddress().length))
            .ifPresent(sound::add);
      } else if (addressesAreKnown) {
        findings.accept(
            new Finding(
                level,
                subject,
                "It has no usable address: " + text,
                "Give its interface an IP address, and install its provider (ibverbs-providers). A container needs that interface: --network host."));
      } else {
        findings.accept(Finding.ok(subject, text));
      }
    }
    usable.stream()
        .filter(each -> each.device().equals(device))
        .findFirst()
        .ifPresent(this::checkFeatures);
    return sound;
  }

  private void checkFeatures(Usable device) {
    if (!device.memoryWindows()) {
      findings.accept(
          Finding.note(
              device.device(),
              "It has no memory windows, so large messages are copied unless the peer's device has them",
              "Nothing is lost but speed."));
    }
    if (!device.sharedQueues()) {
      findings.accept(
          Finding.note(
              device.device(),
              "It has no shared receive queues, so each link takes "
                  + DeviceRegistration.OWN_BUFFERS
                  + " chunks",
              "Allow for that in memoryLimit and in the locked-memory limit."));
    }
  }

  private boolean checkLockLimit(long clusterBytes, List<Usable> usable) {
    long neededKib = (clusterBytes + LockedMemory.MARGIN_BYTES) / 1024;
    OptionalLong limit = Sysfs.lockLimitBytes();
    boolean exempt = Sysfs.isExemptFromLockLimit();
    String text =
        "The limit is %s, and the settings need %d KiB"
            .formatted(
                limit.isEmpty() || exempt ? "lifted" : limit.getAsLong() / 1024 + " KiB",
                neededKib);
    if (limit.isEmpty() || exempt) {
      findings.accept(Finding.ok("locked memory", text));
    } else if (limit.getAsLong() / 1024 >= neededKib) {
      findings.accept(
          Finding.note(
              "locked memory",
              text
                  + ". About "
                  + linksWithin(limit.getAsLong() - clusterBytes / 3, usable)
                  + " links fit",
              "Large messages that do not fit in the rest are copied. To avoid that: ulimit -l unlimited."));
    } else {
      return problem(
          "locked memory",
          text,
          "Raise it (ulimit -l, LimitMEMLOCK= under systemd, --ulimit memlock=-1 in a container), or lower sendMemory and receiveMemory.");
    }
    return true;
  }

  /** Estimates for the default sizes, in which the send Cluster is a third of the two. */
  private static long linksWithin(long bytes, List<Usable> usable) {
    long linkBytes =
        usable.stream()
            .mapToLong(
                each ->
                    LINK_BUFFER_BYTES
                            * (each.sharedQueues() ? 1 : DeviceRegistration.OWN_BUFFERS / 2)
                        + each.pinnedBytesPerLink())
            .max()
            .orElse(LINK_BUFFER_BYTES);
    return (bytes - LockedMemory.MARGIN_BYTES) / linkBytes;
  }

  private boolean problem(String subject, String text, String cure) {
    findings.accept(Finding.problem(subject, text, cure));
    return false;
  }

  private static boolean isActive(String device, String port) {
    return stateOf(device, port).equals("ACTIVE");
  }

  private static String stateOf(String device, String port) {
    return Sysfs.read(DEVICES.resolve(device, "ports", port, "state")).replaceFirst("^\\d+: ", "");
  }
}
