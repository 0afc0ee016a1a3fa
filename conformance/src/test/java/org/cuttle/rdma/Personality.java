package org.cuttle.rdma;

import java.util.List;
import java.util.stream.Stream;
import org.cuttle.rdma.verbs.Abi;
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
  /** Reports a depth for shared receive queues, as newer kernels do, and refuses to make one. */
  E810,
  /**
   * An E810 under an irdma provider from rdma-core 37.0 to 43.0. It sends only the first piece of
   * an inline request, and reports success.
   */
  OLD_IRDMA,
  /** Grants any amount of inline data, and then reads each piece by its key like any other. */
  MANA,
  IONIC,
  IWARP,
  EFA;

  /** The one that the whole suite runs on. scripts/personality-tests sets each in turn. */
  public static final Personality CHOSEN =
      valueOf(System.getProperty("cuttle.personality", "PLAIN"));

  public static List<Personality> supported() {
    return Stream.of(values()).filter(each -> each.kind() == DeviceKind.SUPPORTED).toList();
  }

  public boolean hasMemoryWindows() {
    return this == PLAIN || this == MLX5 || this == IONIC;
  }

  public boolean hasSharedQueues() {
    return this != E810 && this != OLD_IRDMA && this != MANA && this != IONIC;
  }

  boolean claimsSharedQueues() {
    return hasSharedQueues() || this == E810;
  }

  /** Returns the name of the kernel's driver for the card. */
  String driver() {
    return switch (this) {
      case E810, OLD_IRDMA -> "ice";
      case MLX5 -> "mlx5_core";
      case MANA -> "mana";
      default -> "simulated";
    };
  }

  /** Returns what the device makes of a request. */
  WorkRequest interpret(WorkRequest request) {
    if (!request.inline()) {
      return request;
    }
    return switch (this) {
      case OLD_IRDMA -> request.with(request.flags(), request.pieces().stream().limit(1).toList());
      case MANA -> request.with(request.flags() & ~Abi.IBV_SEND_INLINE, request.pieces());
      default -> request;
    };
  }

  boolean claimsMemoryWindows() {
    return hasMemoryWindows() || this == BNXT_RE;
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
      case E810, OLD_IRDMA -> 64;
      case MLX5, MANA -> 192;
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
