package org.cuttle.bench;

/** One library, set up one way. */
enum Contender {
  CUTTLE("Cuttle, defaults (lossless)", Waiting.MIXED),
  CUTTLE_LOSSY("Cuttle, lossy", Waiting.MIXED),
  CUTTLE_SPINNING("Cuttle, spinning", Waiting.SPINNING),
  CUTTLE_SLEEPING("Cuttle, sleeping", Waiting.SLEEPING),
  NETTY_EPOLL("Netty epoll", Waiting.SLEEPING),
  NETTY_IO_URING("Netty io_uring", Waiting.SLEEPING),
  NETTY_SPINNING("Netty epoll, busy-polling", Waiting.SPINNING),
  PACKED_EPOLL("Packed Netty epoll", Waiting.SLEEPING),
  PACKED_SPINNING("Packed Netty, busy-polling", Waiting.SPINNING);

  enum Waiting {
    SPINNING,
    SLEEPING,
    MIXED
  }

  final String title;
  final Waiting waiting;

  Contender(String title, Waiting waiting) {
    this.title = title;
    this.waiting = waiting;
  }

  boolean isCuttle() {
    return name().startsWith("CUTTLE");
  }

  /** Returns whether it is Netty with no message objects: it handles each read as one buffer. */
  boolean isPacked() {
    return name().startsWith("PACKED");
  }
}
