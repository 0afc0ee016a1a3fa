package org.cuttle.tcp;

import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.cuttle.metrics.Finding;
import org.cuttle.tcp.linux.LinuxPoller;
import org.cuttle.tcp.nio.NioPoller;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/** The transport behind {@code tcp://}, and behind {@code udp://} for groups. */
public final class TcpProvider implements TransportProvider {
  private final boolean mayBeNative;

  /** Uses Linux's own calls where it may, and otherwise the JDK's sockets. */
  public TcpProvider() {
    this(true);
  }

  private TcpProvider(boolean mayBeNative) {
    this.mayBeNative = mayBeNative;
  }

  /** Returns one that always uses the JDK's sockets, for tests and benchmarks. */
  public static TcpProvider portable() {
    return new TcpProvider(false);
  }

  @Override
  public String scheme() {
    return "tcp";
  }

  @Override
  public String groupScheme() {
    return "udp";
  }

  @Override
  public int rank() {
    return 10;
  }

  /**
   * Workers hand sockets to each other, so they must all have the same kind of poller. The kind is
   * chosen here, because native access can be turned on later by any library that the JVM loads.
   */
  @Override
  public Transport open(TransportContext context) {
    boolean isNative = canBeNative();
    return host -> new TcpDriver(context, host, isNative ? new LinuxPoller() : new NioPoller());
  }

  @Override
  public List<InetAddress> examine(long clusterBytes, Consumer<Finding> findings) {
    Module module = TcpProvider.class.getModule();
    if (canBeNative()) {
      findings.accept(Finding.ok("tcp driver", "Linux's epoll"));
    } else if (isSupported() && !module.isNativeAccessEnabled()) {
      findings.accept(
          Finding.note(
              "tcp driver",
              "The JDK's selector, since native access is not enabled for Cuttle",
              "For speed, run with --enable-native-access="
                  + (module.isNamed() ? module.getName() : "ALL-UNNAMED")
                  + ". The flag --illegal-native-access=allow does not enable it."));
    } else {
      findings.accept(Finding.ok("tcp driver", "The JDK's selector"));
    }
    return List.of(InetAddress.getLoopbackAddress());
  }

  private boolean canBeNative() {
    if (!mayBeNative || !isSupported() || !TcpProvider.class.getModule().isNativeAccessEnabled()) {
      return false;
    }
    try {
      new LinuxPoller().close();
      return true;
    } catch (IOException | LinkageError refused) {
      return false;
    }
  }

  private static boolean isSupported() {
    return "Linux".equals(System.getProperty("os.name"))
        && Set.of("amd64", "aarch64").contains(System.getProperty("os.arch"));
  }
}
