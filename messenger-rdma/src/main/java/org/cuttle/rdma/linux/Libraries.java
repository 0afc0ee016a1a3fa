package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import jnr.ffi.LibraryLoader;
import jnr.ffi.LibraryOption;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.transport.TransportUnavailableException;
import org.slf4j.LoggerFactory;

/** The C functions of the control path. Every pointer is a {@code long}. Any thread. */
public final class Libraries {
  public interface Ibverbs {
    String ibv_get_device_name(long device);

    int ibv_query_device(long context, long attributes);

    long ibv_alloc_pd(long context);

    int ibv_dealloc_pd(long pd);

    long ibv_reg_mr(long pd, long address, long length, int access);

    int ibv_dereg_mr(long mr);

    long ibv_create_comp_channel(long context);

    int ibv_destroy_comp_channel(long channel);

    long ibv_create_cq(long context, int entries, long userData, long channel, int vector);

    int ibv_destroy_cq(long cq);

    int ibv_get_cq_event(long channel, long cqOut, long userDataOut);

    void ibv_ack_cq_events(long cq, int count);

    long ibv_create_srq(long pd, long attributes);

    int ibv_destroy_srq(long srq);

    int ibv_modify_qp(long qp, long attributes, int mask);

    int ibv_get_async_event(long context, long eventOut);

    void ibv_ack_async_event(long event);
  }

  public interface Rdmacm {

    long rdma_create_event_channel();

    void rdma_destroy_event_channel(long channel);

    int rdma_get_cm_event(long channel, long eventOut);

    int rdma_ack_cm_event(long event);

    String rdma_event_str(int event);

    int rdma_create_id(long channel, long idOut, long userData, int portSpace);

    int rdma_destroy_id(long id);

    int rdma_migrate_id(long id, long channel);

    int rdma_set_option(long id, int level, int option, long value, long length);

    int rdma_bind_addr(long id, long address);

    int rdma_listen(long id, int backlog);

    int rdma_resolve_addr(long id, long source, long destination, int timeoutMillis);

    int rdma_resolve_route(long id, int timeoutMillis);

    int rdma_create_qp(long id, long pd, long attributes);

    void rdma_destroy_qp(long id);

    int rdma_connect(long id, long parameters);

    int rdma_accept(long id, long parameters);

    int rdma_reject(long id, long privateData, byte length);

    int rdma_disconnect(long id);
  }

  public interface Libc {
    int fcntl(int fd, int command, int argument);

    int poll(long fds, long count, int timeoutMillis);

    int eventfd(int initial, int flags);

    int eventfd_read(int fd, long valueOut);

    int eventfd_write(int fd, long value);

    int close(int fd);

    String strerror(int errno);
  }

  /** All of the address space, to read the structs that the libraries own. */
  @SuppressWarnings("restricted")
  private static final MemorySegment EVERYTHING = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  final Ibverbs ibv;
  final Rdmacm cm;
  final Libc libc;

  Libraries(String ibverbsName, String rdmacmName) throws TransportUnavailableException {
    ibv = load(Ibverbs.class, ibverbsName);
    cm = load(Rdmacm.class, rdmacmName);
    libc = load(Libc.class, "libc.so.6");
  }

  static long pointerAt(long address) {
    return EVERYTHING.get(JAVA_LONG, address);
  }

  static int intAt(long address) {
    return EVERYTHING.get(JAVA_INT, address);
  }

  static MemorySegment bytesAt(long address, long length) {
    return EVERYTHING.asSlice(address, length);
  }

  int errno() {
    return jnr.ffi.Runtime.getSystemRuntime().getLastError();
  }

  IOException failure(String function) {
    return new IOException(function + " failed: " + libc.strerror(errno()));
  }

  /** Some devices lock their queues in memory too, so the limit can strike after registration. */
  IOException queueFailure(String function) {
    boolean outOfMemory = errno() == Abi.ENOMEM;
    IOException failure = failure(function);
    return outOfMemory
        ? new IOException(failure.getMessage() + ". Raise the locked-memory limit (ulimit -l).")
        : failure;
  }

  void check(String function, int result) throws IOException {
    if (result != 0) {
      throw failure(function);
    }
  }

  long checkPointer(String function, long result) throws IOException {
    if (result == 0) {
      throw failure(function);
    }
    return result;
  }

  /** Nothing can be done about a failed destructor, which returns its errno, but to say so. */
  boolean checkFreed(String function, int result) {
    if (result != 0) {
      LoggerFactory.getLogger(LinuxVerbs.class)
          .warn("{} failed: {}", function, libc.strerror(result > 0 ? result : errno()));
    }
    return result == 0;
  }

  int nonBlocking(int fd) {
    libc.fcntl(fd, Abi.F_SETFL, Abi.O_NONBLOCK);
    return fd;
  }

  private static <T> T load(Class<T> functions, String name) throws TransportUnavailableException {
    try {
      return LibraryLoader.create(functions)
          .option(LibraryOption.LoadNow, true)
          .failImmediately()
          .load(name);
    } catch (LinkageError e) {
      String why = String.valueOf(e.getMessage()).lines().findFirst().orElse("");
      throw new TransportUnavailableException(
          "%s cannot be loaded (%s). Install rdma-core: on Debian, libibverbs1, librdmacm1 and ibverbs-providers."
              .formatted(name, why));
    }
  }
}
