package org.cuttle.rdma;

import java.util.List;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.DeviceKind;

/**
 * How each family of devices differs, as its driver's source has it. None of this was seen on
 * hardware.
 */
public enum Personality {
  /** Has every feature, and few Reads, so that their limit is reached. */
  PLAIN,
  MLX5,
  /** Also qib and pvrdma. */
  HFI1,
  HNS,
  BNXT_RE,
  QEDR,
  /** Also erdma, mana and ionic. */
  E810,
  IWARP,
  EFA;

  /** The one that the whole suite runs on. scripts/personality-tests sets each in turn. */
  public static final Personality CHOSEN =
      valueOf(System.getProperty("cuttle.personality", "PLAIN"));

  public static List<Personality> supported() {
    return Stream.of(values()).filter(each -> each.kind() == DeviceKind.SUPPORTED).toList();
  }

  public boolean hasWindows() {
    return this == PLAIN || this == MLX5 || this == E810;
  }

  public boolean hasSharedQueues() {
    return this != E810;
  }

  boolean claimsWindows() {
    return hasWindows() || this == BNXT_RE;
  }

  boolean reportsLastReceive() {
    return this != BNXT_RE && this != QEDR;
  }

  int maxReads() {
    return this == PLAIN ? 2 : 16;
  }

  int pinnedBytesPerLink() {
    return this == PLAIN || this == HFI1 ? 0 : 36 * 1024;
  }

  int inlineBytes() {
    return switch (this) {
      case HFI1 -> 0;
      case HNS -> 32;
      case E810 -> 64;
      case MLX5 -> 192;
      default -> 128;
    };
  }

  DeviceKind kind() {
    return switch (this) {
      case IWARP -> DeviceKind.IWARP;
      case EFA -> DeviceKind.NO_CONNECTION_MANAGER;
      default -> DeviceKind.SUPPORTED;
    };
  }
}
