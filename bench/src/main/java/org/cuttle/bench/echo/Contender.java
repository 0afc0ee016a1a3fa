package org.cuttle.bench.echo;

import org.cuttle.bench.harness.Build;

/** A library that takes part in the echo comparison, together with one way of setting it up. */
enum Contender {
  CUTTLE("Cuttle, defaults", Family.CUTTLE, Waiting.MIXED),
  CUTTLE_PORTABLE("Cuttle, no native access", Family.CUTTLE, Waiting.MIXED),
  CUTTLE_LOSSY("Cuttle, lossy", Family.CUTTLE, Waiting.MIXED),
  CUTTLE_SPINNING("Cuttle, spinning", Family.CUTTLE, Waiting.SPINNING),
  CUTTLE_SLEEPING("Cuttle, sleeping", Family.CUTTLE, Waiting.SLEEPING),
  RELEASE("Cuttle " + Build.RELEASE_VERSION, Family.RELEASE, Waiting.MIXED),
  NETTY_EPOLL("Netty epoll", Family.NETTY, Waiting.SLEEPING),
  NETTY_IO_URING("Netty io_uring", Family.NETTY, Waiting.SLEEPING),
  NETTY_SPINNING("Netty epoll, busy-polling", Family.NETTY, Waiting.SPINNING),
  PACKED_EPOLL("Packed Netty epoll", Family.PACKED, Waiting.SLEEPING),
  PACKED_SPINNING("Packed Netty, busy-polling", Family.PACKED, Waiting.SPINNING),
  AERON("Aeron over UDP, spinning", Family.AERON, Waiting.SPINNING),
  GRPC("gRPC-java", Family.GRPC, Waiting.SLEEPING),
  FLOOR_SPINNING("Floor, spinning", Family.FLOOR, Waiting.SPINNING),
  FLOOR_BLOCKING("Floor, blocking", Family.FLOOR, Waiting.SLEEPING);

  /**
   * The kind of echo that a contender runs. PACKED is Netty with no message objects: it handles
   * each read as one buffer.
   */
  enum Family {
    CUTTLE,
    RELEASE,
    NETTY,
    PACKED,
    AERON,
    GRPC,
    FLOOR
  }

  enum Waiting {
    SPINNING,
    SLEEPING,
    MIXED
  }

  final String title;
  final Family family;
  final Waiting waiting;

  Contender(String title, Family family, Waiting waiting) {
    this.title = title;
    this.family = family;
    this.waiting = waiting;
  }

  Build build() {
    return this == RELEASE ? Build.RELEASE : Build.CURRENT;
  }

  Echo echo(Work work) {
    return switch (family) {
      case CUTTLE, RELEASE ->
          work.style() == Work.Style.POLLED ? new PolledEcho() : new CuttleEcho();
      case NETTY, PACKED -> new NettyEcho();
      case AERON -> new AeronEcho();
      case GRPC -> new GrpcEcho();
      case FLOOR -> new FloorEcho();
    };
  }

  boolean takesPartIn(Work work) {
    return switch (family) {
      case CUTTLE ->
          switch (this) {
            case CUTTLE_PORTABLE -> work.connections() > 1;
            case CUTTLE_LOSSY -> work.isPlain() && work.size() <= 1024 && work.window() > 1;
            // How it waits matters only with one message in flight.
            case CUTTLE_SPINNING, CUTTLE_SLEEPING ->
                work.isOneAtATime() && (work.isPlain() || work.isPaced());
            default -> true;
          };
      case RELEASE, NETTY -> true;
      case PACKED -> work.isPlain() && work.window() > 1;
      case AERON -> (work.isPlain() || work.isPaced()) && work.size() <= AeronEcho.MAX_SIZE;
      case GRPC -> work.connections() == 1 && !work.tls() && work.style() != Work.Style.POLLED;
      case FLOOR ->
          (work.style() == Work.Style.INLINE || work.style() == Work.Style.POLLED)
              && !work.tls()
              && (work.connections() == 1
                  || (long) work.size() * work.window() <= FloorEcho.LEAST_STEP);
    };
  }
}
