package org.cuttle;

import java.util.List;
import java.util.stream.Stream;
import org.cuttle.rdma.Personality;

/** What a test runs on. The same tests run on each. */
enum Fabric {
  /** On Linux's own calls where the JVM allows them, and otherwise on the JDK's selector. */
  TCP,
  SHM,
  SIMULATED_RDMA,
  SOFT_ROCE,
  TLS_ON_TCP,
  TLS_ON_SHM,
  TLS_ON_SIMULATED_RDMA,
  TLS_ON_SOFT_ROCE;

  /** Set in the guest that scripts/roce-vm boots. */
  static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");

  /**
   * The whole suite runs on these, with commas between. scripts/long-tests names those that are not
   * the default.
   */
  private static final String CHOSEN = System.getProperty("cuttle.fabrics");

  static List<Fabric> all() {
    if (CHOSEN != null) {
      return Stream.of(CHOSEN.split(",")).map(Fabric::valueOf).toList();
    }
    return ROCE_ADDRESS == null && Personality.CHOSEN == Personality.PLAIN
        ? List.of(TCP, SIMULATED_RDMA)
        : rdma();
  }

  static List<Fabric> rdma() {
    return List.of(ROCE_ADDRESS == null ? SIMULATED_RDMA : SOFT_ROCE);
  }

  static List<Fabric> withTls() {
    return ROCE_ADDRESS == null
        ? List.of(TLS_ON_TCP, TLS_ON_SHM, TLS_ON_SIMULATED_RDMA)
        : List.of(TLS_ON_SOFT_ROCE);
  }

  boolean hasTls() {
    return this != beneath();
  }

  /** Returns the same fabric without TLS. */
  Fabric beneath() {
    return valueOf(name().replace("TLS_ON_", ""));
  }

  String scheme() {
    return isTcp() ? "tcp" : isRdma() ? "rdma" : "shm";
  }

  boolean isRdma() {
    return beneath() == SIMULATED_RDMA || beneath() == SOFT_ROCE;
  }

  boolean isTcp() {
    return beneath() == TCP;
  }

  String host() {
    return beneath() == SOFT_ROCE ? ROCE_ADDRESS : "127.0.0.1";
  }
}
