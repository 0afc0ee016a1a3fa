package org.cuttle;

import java.util.List;

/** What a test runs on. The same tests run on each. */
enum Fabric {
  TCP,
  SIMULATED_RDMA,
  SOFT_ROCE,
  TLS_ON_TCP,
  TLS_ON_SIMULATED_RDMA,
  TLS_ON_SOFT_ROCE;

  /** Set in the guest that scripts/roce-vm boots. */
  static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");

  static List<Fabric> all() {
    return ROCE_ADDRESS == null
        ? List.of(TCP, SIMULATED_RDMA, TLS_ON_TCP, TLS_ON_SIMULATED_RDMA)
        : List.of(SOFT_ROCE, TLS_ON_SOFT_ROCE);
  }

  static List<Fabric> rdma() {
    return List.of(ROCE_ADDRESS == null ? SIMULATED_RDMA : SOFT_ROCE);
  }

  static List<Fabric> withTls() {
    return all().stream().filter(Fabric::hasTls).toList();
  }

  boolean hasTls() {
    return this != beneath();
  }

  /** Returns the same fabric without TLS. */
  Fabric beneath() {
    return valueOf(name().replace("TLS_ON_", ""));
  }

  String scheme() {
    return beneath() == TCP ? "tcp" : "rdma";
  }

  String host() {
    return beneath() == SOFT_ROCE ? ROCE_ADDRESS : "127.0.0.1";
  }
}
