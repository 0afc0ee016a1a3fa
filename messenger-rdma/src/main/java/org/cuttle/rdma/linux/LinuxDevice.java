package org.cuttle.rdma.linux;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.DeviceKind;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/** An {@code ibv_context}. librdmacm opens each device once, so its address identifies it. */
final class LinuxDevice implements Verbs.Device {
  private final Libraries libs;
  private final long context;
  private final InetAddress address;
  private final String name;

  LinuxDevice(Libraries libs, long context, InetAddress address) {
    this.libs = libs;
    this.context = context;
    this.address = address;
    this.name = libs.ibv.ibv_get_device_name(Libraries.pointerAt(context + Abi.CONTEXT_DEVICE));
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public String driver() {
    return Sysfs.driverOf(Sysfs.DEVICES.resolve(name));
  }

  @Override
  public boolean confinesMemoryWindows() {
    return !Sysfs.isSoftRoce(name);
  }

  @Override
  public DeviceKind kind() {
    return Sysfs.kindOf(name);
  }

  /** librdmacm frees a removed device's context with its last id, so the domain holds one. */
  @Override
  public Verbs.Domain openDomain() throws IOException {
    LinuxId pin = LinuxId.pin(libs, scopedAddress());
    try {
      if (pin.context() != context) {
        throw new IOException(address.getHostAddress() + " is no longer an address of " + name);
      }
      return new LinuxDomain(libs, pin, name);
    } catch (IOException e) {
      pin.destroy();
      throw e;
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof LinuxDevice device && device.context == context;
  }

  @Override
  public int hashCode() {
    return Long.hashCode(context);
  }

  /** The link-local address of an accepted id has no scope, and cannot be bound without one. */
  private InetAddress scopedAddress() {
    return address instanceof Inet6Address v6 && v6.isLinkLocalAddress() && v6.getScopeId() == 0
        ? LinuxVerbs.localAddresses().stream().filter(address::equals).findFirst().orElse(address)
        : address;
  }
}
