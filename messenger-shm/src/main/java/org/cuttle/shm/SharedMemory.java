package org.cuttle.shm;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import org.cuttle.shm.link.ShmProvider;
import org.cuttle.transport.TransportProvider;

/**
 * The transport behind {@code shm://}. A messenger finds the transport by itself when this module
 * is on the class path or the module path. So this class is needed only to choose the directory in
 * which the transport keeps its files. Any thread may call it.
 */
public final class SharedMemory {
  private SharedMemory() {}

  /**
   * Returns the transport for {@link org.cuttle.MessengerBuilder#transport}, with its files in
   * {@code directory} instead of the default, which is a directory under {@code /dev/shm} that only
   * this user can enter. The directory must exist, and should be on a {@code tmpfs}. Its
   * permissions decide which users can connect. To admit other users, give the directory their
   * group and the mode 3770, and let root own it.
   */
  public static TransportProvider in(Path directory) {
    return new ShmProvider(requireNonNull(directory));
  }
}
