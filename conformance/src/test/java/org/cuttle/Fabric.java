package org.cuttle;

import java.util.List;

/** What a test runs on. The same tests run on each. */
enum Fabric {
  TCP,
  SIMULATED_RDMA,
  SOFT_ROCE;

  /** Set in the guest that scripts/roce-vm boots. */
  static final String ROCE_ADDRESS = System.getenv("ROCE_ADDR");

  static List<Fabric> all() {
    return ROCE_ADDRESS == null ? List.of(TCP, SIMULATED_RDMA) : List.of(SOFT_ROCE);
  }

  static List<Fabric> rdma() {
    return List.of(all().getLast());
  }

  String scheme() {
    return this == TCP ? "tcp" : "rdma";
  }

  String host() {
    return this == SOFT_ROCE ? ROCE_ADDRESS : "127.0.0.1";
  }
}
