package org.cuttle.grpc;

import io.grpc.internal.GrpcUtil;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The versions of gRPC that this module runs on. It implements the interfaces that grpc-core has
 * for transports, and those may change in any release.
 */
final class GrpcVersion {
  private static final int OLDEST = 79;
  private static final int NEWEST = 86;
  private static final Pattern MINOR = Pattern.compile("1\\.(\\d{1,4})\\..*");

  private GrpcVersion() {}

  /** Throws {@link IllegalStateException} if the grpc-core that is present is unsuitable. */
  static void check() {
    check(GrpcUtil.getGrpcBuildVersion().getImplementationVersion());
  }

  static void check(String version) {
    Matcher parts = MINOR.matcher(version);
    int minor = parts.matches() ? Integer.parseInt(parts.group(1)) : 0;
    if (minor < OLDEST || minor > NEWEST) {
      throw new IllegalStateException(
          ("This release of Cuttle runs on gRPC 1.%d to 1.%d, and grpc-core is %s. Import"
                  + " io.grpc:grpc-bom at a version in that range.")
              .formatted(OLDEST, NEWEST, version));
    }
  }
}
