package org.cuttle.grpc;

import io.grpc.internal.GrpcUtil;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Checks that the version of gRPC is one that this module runs on. The module implements
 * grpc-core's internal interfaces for transports, which may change in any version of gRPC. Any
 * thread may call it.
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
