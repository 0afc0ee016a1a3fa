package org.cuttle.rdma.verbs;

import org.cuttle.transport.TransportUnavailableException;

/** Whether the transport can use a device at all. */
public enum DeviceKind {
  /** InfiniBand, RoCE or Omni-Path. */
  SUPPORTED,
  /**
   * It uses the same ports as TCP, so a listener on it can cut the messenger's own TCP listener
   * off.
   */
  IWARP,
  /** Such as Amazon's EFA. */
  NO_CONNECTION_MANAGER;

  /** Says why a device of one of the other two kinds is not used. */
  public TransportUnavailableException refusal(String device) {
    assert this != SUPPORTED;
    return this == IWARP
        ? new TransportUnavailableException(
            device + " is an iWARP device, which Cuttle does not use",
            "Switch it to RoCE if it has that mode, or use tcp://.")
        : new TransportUnavailableException(
            device + " has no RDMA connection manager, as EFA has none",
            "No setting changes that. Use tcp://.");
  }
}
