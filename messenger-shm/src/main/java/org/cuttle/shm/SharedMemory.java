package org.cuttle.shm;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import org.cuttle.shm.link.ShmProvider;
import org.cuttle.transport.TransportProvider;

/**
 * The transport behind {@code shm://}. It is found by being on the path, so this class is needed
 * only to choose its directory.
 */
public final class SharedMemory {
  private SharedMemory() {}

  /**
   * Returns the transport for {@link org.cuttle.MessengerBuilder#transport}, with its files in
   * {@code directory} and not in the user's own under {@code /dev/shm}. The directory must exist,
   * and should be on a {@code tmpfs}. Its permissions decide who gets in: to admit other users,
   * give it their group and the mode 3770, and let root own it.
   */
  public static TransportProvider in(Path directory) {
    return new ShmProvider(requireNonNull(directory));
  }
}
