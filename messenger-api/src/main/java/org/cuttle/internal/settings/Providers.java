package org.cuttle.internal.settings;

import java.util.ArrayList;
import java.util.List;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import org.cuttle.Address;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/** Finds the transports that are on the class path or the module path. Any thread may call it. */
public final class Providers {
  private static final List<String> OWN =
      List.of(".tcp.TcpProvider", ".rdma.RdmaProvider", ".shm.link.ShmProvider");

  private Providers() {}

  /** A scheme may be there more than once. The first counts. */
  public static List<TransportProvider> find() {
    ClassLoader own = TransportProvider.class.getClassLoader();
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    List<TransportProvider> found = new ArrayList<>();
    // A plug-in host's loader may have no Cuttle, or another one.
    if (context != null
        && context != own
        && load(TransportProvider.class.getName(), context) == TransportProvider.class) {
      ServiceLoader.load(TransportProvider.class, context).forEach(found::add);
    }
    ServiceLoader.load(TransportProvider.class, own).forEach(found::add);
    if (!TransportProvider.class.getModule().isNamed()) {
      addUnlisted(found, own);
    }
    return found;
  }

  /**
   * A fat jar often keeps only one of the lists of services. The names follow the package, in case
   * shading has moved it.
   */
  private static void addUnlisted(List<TransportProvider> found, ClassLoader loader) {
    for (String name : OWN) {
      Class<?> type = load(Address.class.getPackageName() + name, loader);
      if (type != null && found.stream().noneMatch(type::isInstance)) {
        try {
          found.add(type.asSubclass(TransportProvider.class).getConstructor().newInstance());
        } catch (ReflectiveOperationException e) {
          throw new ServiceConfigurationError("Cannot make " + type.getName(), e);
        }
      }
    }
  }

  private static @Nullable Class<?> load(String name, ClassLoader loader) {
    try {
      return Class.forName(name, false, loader);
    } catch (ClassNotFoundException absent) {
      return null;
    }
  }
}
