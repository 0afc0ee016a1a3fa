package org.cuttle.shm.link;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The type, owner and identity of a file in a directory. A symbolic link is described, and not
 * followed.
 *
 * @param mode the type and the permissions, as stat(2) gives them
 * @param key tells the file from any other that exists at the same time
 */
record Entry(int mode, int owner, Object key) {
  private static final int TYPE_BITS = 0170000;
  private static final int DIRECTORY = 0040000;
  private static final int SOCKET = 0140000;
  private static final int GROUP_AND_OTHERS = 0077;

  /** Returns null if there is no such name. */
  static @Nullable Entry of(Path name) throws IOException {
    try {
      Map<String, Object> found =
          Files.readAttributes(name, "unix:mode,uid,fileKey", NOFOLLOW_LINKS);
      return new Entry(
          (int) requireNonNull(found.get("mode")),
          (int) requireNonNull(found.get("uid")),
          requireNonNull(found.get("fileKey")));
    } catch (NoSuchFileException none) {
      return null;
    }
  }

  boolean isSocket() {
    return (mode & TYPE_BITS) == SOCKET;
  }

  /** Returns whether it is a directory that only its owner can use. */
  boolean isPrivateDirectory() {
    return (mode & TYPE_BITS) == DIRECTORY && (mode & GROUP_AND_OTHERS) == 0;
  }
}
