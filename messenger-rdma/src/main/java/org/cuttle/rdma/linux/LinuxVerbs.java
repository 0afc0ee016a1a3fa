package org.cuttle.rdma.linux;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.channels.Channel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/** The machine's own verbs stack. Any thread may call it. */
public final class LinuxVerbs implements Verbs {
  static final String IBVERBS = "libibverbs.so.1";
  static final String RDMACM = "librdmacm.so.1";

  private static final Path MANAGER = Path.of("/dev/infiniband/rdma_cm");
  private static @Nullable LinuxVerbs loaded;
  private static @Nullable Libraries libraries;

  private final Libraries libs;

  private LinuxVerbs(Libraries libs) {
    this.libs = libs;
  }

  /** Loads the libraries on first use. */
  public static synchronized LinuxVerbs load() throws TransportUnavailableException {
    if (loaded == null) {
      loaded = load(IBVERBS, RDMACM);
    }
    return loaded;
  }

  /** The checks that need no native code come first, so a machine without RDMA pays for none. */
  public static LinuxVerbs load(String ibverbs, String rdmacm)
      throws TransportUnavailableException {
    if (!isSupported()) {
      throw new TransportUnavailableException("RDMA needs Linux on x86-64 or Arm64", "Use tcp://.");
    }
    if (!Files.exists(MANAGER)) {
      throw noDevice();
    }
    if (!LinuxVerbs.class.getModule().isNativeAccessEnabled()) {
      throw new TransportUnavailableException("RDMA needs native access", nativeAccessCure());
    }
    return new LinuxVerbs(
        ibverbs.equals(IBVERBS) && rdmacm.equals(RDMACM)
            ? libraries()
            : new Libraries(ibverbs, rdmacm));
  }

  /** Binds the usual libraries, once. */
  static synchronized Libraries libraries() throws TransportUnavailableException {
    if (libraries == null) {
      libraries = new Libraries(IBVERBS, RDMACM);
    }
    return libraries;
  }

  private static TransportUnavailableException noDevice() {
    for (String device : Sysfs.list(Sysfs.DEVICES)) {
      if (Sysfs.kindOf(device) == DeviceKind.NO_CONNECTION_MANAGER) {
        return DeviceKind.NO_CONNECTION_MANAGER.refusal(device);
      }
    }
    return new TransportUnavailableException(
        "this machine has no RDMA device",
        "Load its driver and rdma_ucm, pass /dev/infiniband into the container, or use tcp://.");
  }

  static boolean isSupported() {
    return "Linux".equals(System.getProperty("os.name"))
        && Set.of("amd64", "aarch64").contains(System.getProperty("os.arch"));
  }

  static String nativeAccessCure() {
    Module module = LinuxVerbs.class.getModule();
    return "Run with --enable-native-access="
        + (module.isNamed() ? module.getName() + ",jffi" : "ALL-UNNAMED")
        + ".";
  }

  @Override
  public Channel openChannel() throws IOException {
    long pointer = libs.cm.rdma_create_event_channel();
    if (pointer != 0) {
      return LinuxChannel.wrap(libs, pointer);
    }
    if (libs.errno() == Abi.ENODEV) {
      throw noDevice();
    }
    if (!Files.isWritable(MANAGER)) {
      throw new TransportUnavailableException(
          "this user may not open " + MANAGER, "Give it access to /dev/infiniband.");
    }
    throw libs.failure("rdma_create_event_channel");
  }

  /** The names come from sysfs: librdmacm's own list can block while a device is being removed. */
  @Override
  public List<DeviceInfo> devices() {
    Map<String, List<InetAddress>> addresses = new LinkedHashMap<>();
    Sysfs.list(Sysfs.DEVICES).forEach(name -> addresses.put(name, new ArrayList<>()));
    for (InetAddress address : localAddresses()) {
      try {
        LinuxId id = LinuxId.pin(libs, address);
        addresses
            .computeIfAbsent(requireNonNull(id.device()).name(), _ -> new ArrayList<>())
            .add(address);
        id.destroy();
      } catch (IOException hasNoDevice) {
        // It is left out.
      }
    }
    return addresses.entrySet().stream()
        .map(each -> new DeviceInfo(each.getKey(), Sysfs.kindOf(each.getKey()), each.getValue()))
        .toList();
  }

  @Override
  public long lockableBytes() {
    return Sysfs.lockableBytes();
  }

  static List<InetAddress> localAddresses() {
    try {
      return NetworkInterface.networkInterfaces()
          .flatMap(NetworkInterface::inetAddresses)
          .filter(address -> !address.isLoopbackAddress())
          .toList();
    } catch (SocketException e) {
      return List.of();
    }
  }
}
