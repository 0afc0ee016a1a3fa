package org.cuttle;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The network that the group tests run on. It has two sides, which for UDP are two namespaces. Real
 * multicast is sent only where scripts/multicast-tests or scripts/roce-vm has made a network for
 * it.
 */
enum Segment {
  MEMORY("mem", "127.0.0.1", "127.0.0.1", null),
  UDP("udp", "203.0.113.1", "203.0.113.2", "near0"),
  SOFT_ROCE("rdma", Fabric.ROCE_ADDRESS, Fabric.ROCE_ADDRESS, "roce0");

  /** The path of the far side's network namespace. */
  static final String FAR_NAMESPACE = System.getenv("CUTTLE_FAR_NAMESPACE");

  static final Segment HERE =
      Fabric.ROCE_ADDRESS != null ? SOFT_ROCE : FAR_NAMESPACE != null ? UDP : MEMORY;

  @SuppressWarnings("ImmutableEnumChecker") // An address is immutable.
  final Address group;

  final String near;
  final String far;
  final String nearInterface;

  Segment(String scheme, String near, String far, String nearInterface) {
    this.group = new Address(scheme, "239.255.7.7", 7007);
    this.near = near;
    this.far = far;
    this.nearInterface = nearInterface;
  }

  /**
   * Runs {@code work} on a thread of the far side. The threads and processes that it starts stay
   * there.
   */
  @SuppressWarnings("restricted")
  <T> T onFarSide(Callable<T> work) {
    AtomicReference<T> result = new AtomicReference<>();
    Rig.async(
            () -> {
              if (this == UDP) {
                Linker linker = Linker.nativeLinker();
                SymbolLookup libc = linker.defaultLookup();
                int fd =
                    (int)
                        linker
                            .downcallHandle(
                                libc.findOrThrow("open"),
                                FunctionDescriptor.of(JAVA_INT, ValueLayout.ADDRESS, JAVA_INT))
                            .invokeExact(Arena.ofAuto().allocateFrom(FAR_NAMESPACE), 0);
                assertThat(
                        (int)
                            linker
                                .downcallHandle(
                                    libc.findOrThrow("setns"),
                                    FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT))
                                .invokeExact(fd, 0))
                    .isZero();
              }
              result.set(work.call());
            })
        .join();
    return result.get();
  }
}
