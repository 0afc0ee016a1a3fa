package org.cuttle.rdma.linux;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.cuttle.metrics.Finding;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;

/** Looks at each thing that RDMA needs of this machine, for the doctor. */
public final class RdmaChecks {
  private static final Path DEVICES = Path.of("/sys/class/infiniband");
  private static final Path DEVICE_FILES = Path.of("/dev/infiniband");
  private static final int CAP_IPC_LOCK = 14;

  /** For the queues, which some devices lock too. */
  private static final long QUEUE_BYTES = 512 * 1024;

  private record Usable(InetAddress address, String device, int port, int mtu) {}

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
    List<String> devices = list(DEVICES);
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
    return checks.checkLockLimit(clusterBytes) ? sound : List.of();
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
        list(DEVICE_FILES).stream().filter(name -> name.matches("rdma_cm|uverbs\\d+")).toList();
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
              usable.add(
                  new Usable(
                      address,
                      device.name(),
                      Byte.toUnsignedInt(((LinuxId) id).portNumber()),
                      id.mtu()));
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
    String node = read(DEVICES.resolve(device, "device", "numa_node"));
    for (String number : list(DEVICES.resolve(device, "ports"))) {
      Path port = DEVICES.resolve(device, "ports", number);
      String subject = device + " port " + number;
      String text =
          stateOf(device, number)
              + ", "
              + read(port.resolve("link_layer"))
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
    return sound;
  }

  private boolean checkLockLimit(long clusterBytes) {
    long neededKib = (clusterBytes + QUEUE_BYTES) / 1024;
    OptionalLong limit = lockLimitBytes();
    Matcher capabilities =
        Pattern.compile("CapEff:\\s+(\\w+)").matcher(read(Path.of("/proc/self/status")));
    boolean exempt =
        capabilities.find()
            && (Long.parseUnsignedLong(capabilities.group(1), 16) >> CAP_IPC_LOCK & 1) != 0;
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
              text,
              "Large messages that do not fit in the rest are copied. To avoid that: ulimit -l unlimited."));
    } else {
      return problem(
          "locked memory",
          text,
          "Raise it (ulimit -l, LimitMEMLOCK= under systemd, --ulimit memlock=-1 in a container), or lower sendMemory and receiveMemory.");
    }
    return true;
  }

  /** Returns nothing if there is no limit. */
  static OptionalLong lockLimitBytes() {
    return Pattern.compile("Max locked memory +(\\d+)")
        .matcher(read(Path.of("/proc/self/limits")))
        .results()
        .mapToLong(limit -> Long.parseLong(limit.group(1)))
        .findFirst();
  }

  private boolean problem(String subject, String text, String cure) {
    findings.accept(Finding.problem(subject, text, cure));
    return false;
  }

  private static boolean isActive(String device, String port) {
    return stateOf(device, port).equals("ACTIVE");
  }

  private static String stateOf(String device, String port) {
    return read(DEVICES.resolve(device, "ports", port, "state")).replaceFirst("^\\d+: ", "");
  }

  private static List<String> list(Path directory) {
    return Stream.of(Objects.requireNonNullElse(directory.toFile().list(), new String[0]))
        .sorted()
        .toList();
  }

  private static String read(Path file) {
    try {
      return Files.readString(file).strip();
    } catch (IOException e) {
      return "unknown";
    }
  }
}
