package org.cuttle.tcp.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * A context of Linux's native AIO, for one-shot polls. The kernel puts their completions in a ring
 * that is mapped into the process, so looking for one takes no system call. Only one worker may use
 * it.
 */
final class AioContext {
  static final int NONE = -1;

  // The ring's header. No public header file has it, but libaio relies on it too. The magic number
  // and the features say whether this is its layout.
  private static final int RING_SLOTS = 4;
  private static final int RING_HEAD = 8;
  private static final int RING_TAIL = 12;
  private static final int RING_MAGIC = 16;
  private static final int RING_INCOMPATIBLE_FEATURES = 24;
  private static final int RING_EVENTS = 32;
  private static final int MAGIC = 0xA10A10A1;

  private final MemorySegment errno;
  private final long id;
  private final int capacity;
  private final int slots;
  private final ByteBuffer ring;

  /**
   * One control block, and behind it a pointer to that. The kernel copies it at each submission.
   */
  private final Struct iocb;

  private int head;
  private int outstanding;

  /**
   * It is read before it is known to be there, so that its cache miss overlaps the tail's. As a
   * local variable, the compiler would move that read behind the test.
   */
  private long dataAtHead;

  private AioContext(MemorySegment errno, long id, int capacity, Struct iocb) {
    this.errno = errno;
    this.iocb = iocb;
    this.id = id;
    this.capacity = capacity;
    this.slots = map(id, RING_EVENTS).get(JAVA_INT, RING_SLOTS);
    this.ring =
        map(id, RING_EVENTS + slots * Abi.SIZEOF_IO_EVENT)
            .asByteBuffer()
            .order(ByteOrder.nativeOrder());
    iocb.bytes()
        .putShort(Abi.OFFSETOF_IOCB_AIO_LIO_OPCODE, (short) Abi.IOCB_CMD_POLL)
        .putLong(Abi.OFFSETOF_IOCB_AIO_BUF, Abi.POLLIN)
        .putLong(Abi.SIZEOF_IOCB, iocb.address());
  }

  /**
   * Returns null if it is not safe to ask, or if the kernel refuses, as it does once {@code
   * fs.aio-max-nr} is used up.
   */
  static @Nullable AioContext tryOpen(MemorySegment errno, int capacity) {
    if (mayBeFiltered()) {
      return null;
    }
    Struct iocb = Struct.allocate(Abi.SIZEOF_IOCB + Long.BYTES);
    Struct result = Struct.allocate(Long.BYTES);
    if (Libc.SYSCALL.call(errno, Abi.SYS_io_setup, capacity, result.address()) < 0) {
      return null;
    }
    long id = result.bytes().getLong(0); // It is also the ring's address.
    MemorySegment header = map(id, RING_EVENTS);
    if (header.get(JAVA_INT, RING_MAGIC) != MAGIC
        || header.get(JAVA_INT, RING_INCOMPATIBLE_FEATURES) != 0) {
      Libc.SYSCALL.call(errno, Abi.SYS_io_destroy, id, 0);
      return null;
    }
    return new AioContext(errno, id, capacity, iocb);
  }

  /**
   * A seccomp filter may answer a call by killing the process, as systemd's do by default, and
   * there is no way to ask it first.
   */
  private static boolean mayBeFiltered() {
    try {
      return !Files.readAllLines(Path.of("/proc/thread-self/status"), ISO_8859_1)
          .contains("Seccomp:\t0");
    } catch (IOException unknown) {
      return true;
    }
  }

  boolean hasRoom() {
    return outstanding < capacity;
  }

  /** Asks for a completion once a socket is readable or has failed. Returns false if refused. */
  boolean trySubmitPoll(int descriptor) {
    // Only a submission needs the head. Writing it sooner would put a cache miss before each read.
    VarHandle.releaseFence();
    ring.putInt(RING_HEAD, head);
    iocb.bytes()
        .putLong(Abi.OFFSETOF_IOCB_AIO_DATA, descriptor)
        .putInt(Abi.OFFSETOF_IOCB_AIO_FILDES, descriptor);
    long list = iocb.address() + Abi.SIZEOF_IOCB;
    boolean taken = Libc.SYSCALL.call(errno, Abi.SYS_io_submit, id, 1, list, 0, 0) == 1;
    outstanding += taken ? 1 : 0;
    return taken;
  }

  /** Returns the descriptor of the next poll that has completed, or {@link #NONE}. */
  int takeCompleted() {
    int tail = ring.getInt(RING_TAIL);
    VarHandle.acquireFence();
    dataAtHead =
        ring.getLong(RING_EVENTS + head * Abi.SIZEOF_IO_EVENT + Abi.OFFSETOF_IO_EVENT_DATA);
    if (head == tail) {
      return NONE;
    }
    head = head + 1 == slots ? 0 : head + 1;
    outstanding--;
    return (int) dataAtHead;
  }

  /** Cancels the polls and unmaps the ring. Nothing may be called after it. */
  void close() {
    Libc.SYSCALL.call(errno, Abi.SYS_io_destroy, id, 0);
  }

  @SuppressWarnings("restricted")
  private static MemorySegment map(long address, int bytes) {
    return MemorySegment.ofAddress(address).reinterpret(bytes);
  }
}
