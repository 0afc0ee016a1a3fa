package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.SendBatch;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.transport.TransportUnavailableException;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_cm_id}. */
final class LinuxId implements Verbs.DatagramId {
  private static final int RESOLVE_TIMEOUT_MILLIS = 2000;

  /** The most that the field holds. For receiver-not-ready it means without end. */
  private static final byte RETRIES = 7;

  /** No call says how much a device can inline, so each of these is tried in turn. */
  private static final int[] INLINE_BYTES = {SendBatch.MAX_INLINE_BYTES, 64, 32, 0};

  /** An acknowledgement's time-out is this times a power of two. */
  private static final long ACK_TIMEOUT_UNIT_NANOS = 4096;

  // The powers for 4 ms and for 0.54 s. The second is the kernel's own choice on RoCE.
  private static final int MIN_ACK_TIMEOUT = 10;
  private static final int MAX_ACK_TIMEOUT = 17;

  /** The kernel's own "not supported", which has no name in user space. */
  private static final int ENOTSUPP = 524;

  final long pointer;

  /** The {@code rdma_ud_param} of the group that it has joined. */
  MemorySegment joinParameters = MemorySegment.NULL;

  /** The kernel leaves it out of a group's address, so the datagram pair puts it there. */
  int trafficClass;

  private final Libraries libs;

  /** Null in an id that only holds a device open. */
  private volatile @Nullable LinuxChannel channel;

  private LinuxId(Libraries libs, long pointer) {
    this.libs = libs;
    this.pointer = pointer;
  }

  static LinuxId create(Libraries libs, @Nullable LinuxChannel channel, int portSpace)
      throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment out = arena.allocate(JAVA_LONG);
      long events = channel == null ? 0 : channel.pointer;
      libs.check("rdma_create_id", libs.cm.rdma_create_id(events, out.address(), 0, portSpace));
      return adopt(libs, channel, out.get(JAVA_LONG, 0));
    }
  }

  static LinuxId adopt(Libraries libs, @Nullable LinuxChannel channel, long pointer) {
    LinuxId id = new LinuxId(libs, pointer);
    id.moveTo(channel);
    return id;
  }

  /** Returns an id on the device that has {@code address}. librdmacm keeps that open meanwhile. */
  static LinuxId pin(Libraries libs, InetAddress address) throws IOException {
    LinuxId id = create(libs, null, Abi.RDMA_PS_TCP);
    try {
      if (!id.bind(new InetSocketAddress(address, 0))) {
        throw new IOException("no RDMA device has the address " + address.getHostAddress());
      }
      return id;
    } catch (IOException e) {
      id.destroy();
      throw e;
    }
  }

  @Override
  public void setTrafficClass(int trafficClass) throws IOException {
    libs.check("rdma_set_option", setOption(Abi.RDMA_OPTION_ID_TOS, trafficClass));
    this.trafficClass = trafficClass;
  }

  @Override
  public void setAckTimeout(long nanos) {
    int power = Long.SIZE - 1 - Long.numberOfLeadingZeros(nanos / ACK_TIMEOUT_UNIT_NANOS);
    int _ =
        setOption(
            Abi.RDMA_OPTION_ID_ACK_TIMEOUT, Math.clamp(power, MIN_ACK_TIMEOUT, MAX_ACK_TIMEOUT));
  }

  @Override
  public boolean bind(InetSocketAddress address) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      if (address.getAddress() instanceof Inet6Address host && host.isAnyLocalAddress()) {
        // It takes IPv4 peers too, as TCP's listener does, whatever net.ipv6.bindv6only says.
        libs.check(
            "rdma_set_option",
            setOption(Abi.RDMA_OPTION_ID_AFONLY, arena.allocateFrom(JAVA_INT, 0)));
      }
      if (libs.cm.rdma_bind_addr(pointer, Sockaddr.encode(arena, address)) == 0) {
        return context() != 0 || address.getAddress().isAnyLocalAddress();
      }
      int errno = libs.errno();
      if (errno == Abi.ENODEV || errno == Abi.EADDRNOTAVAIL) {
        return false;
      }
      throw new BindException(libs.libc.strerror(errno));
    }
  }

  @Override
  public void listen(int backlog) throws IOException {
    libs.check("rdma_listen", libs.cm.rdma_listen(pointer, backlog));
  }

  @Override
  public boolean resolveAddress(@Nullable InetAddress source, InetSocketAddress remote)
      throws IOException {
    if (remote.getAddress().isLoopbackAddress()) {
      return false;
    }
    try (Arena arena = Arena.ofConfined()) {
      long from = source == null ? 0 : Sockaddr.encode(arena, new InetSocketAddress(source, 0));
      long to = Sockaddr.encode(arena, remote);
      libs.check(
          "rdma_resolve_addr",
          libs.cm.rdma_resolve_addr(pointer, from, to, RESOLVE_TIMEOUT_MILLIS));
      return true;
    }
  }

  @Override
  public void resolveRoute() throws IOException {
    libs.check("rdma_resolve_route", libs.cm.rdma_resolve_route(pointer, RESOLVE_TIMEOUT_MILLIS));
  }

  @Override
  public Verbs.@Nullable Device device() {
    return context() == 0 ? null : new LinuxDevice(libs, context(), localAddress().getAddress());
  }

  @Override
  public InetSocketAddress localAddress() {
    return Sockaddr.decode(pointer + Abi.CM_ID_SOURCE);
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return Sockaddr.decode(pointer + Abi.CM_ID_DESTINATION);
  }

  @Override
  public Verbs.QueuePair createQueuePair(
      Verbs.Domain domain,
      Verbs.CompletionQueue cq,
      Verbs.@Nullable SharedQueue srq,
      int depth,
      int receiveDepth)
      throws IOException {
    long completions = ((LinuxCompletionQueue) cq).pointer;
    long sharedQueue = srq == null ? 0 : ((LinuxSharedQueue) srq).pointer;
    try (Arena arena = Arena.ofConfined()) {
      for (int inline : INLINE_BYTES) {
        MemorySegment init = arena.allocate(Abi.QP_INIT_BYTES, 8);
        init.set(JAVA_LONG, Abi.QP_INIT_SEND_CQ, completions);
        init.set(JAVA_LONG, Abi.QP_INIT_RECV_CQ, completions);
        init.set(JAVA_LONG, Abi.QP_INIT_SRQ, sharedQueue);
        init.set(JAVA_INT, Abi.QP_INIT_MAX_RECV_WR, receiveDepth);
        init.set(JAVA_INT, Abi.QP_INIT_MAX_RECV_SGE, srq == null ? 1 : 0);
        init.set(JAVA_INT, Abi.QP_INIT_MAX_SEND_WR, depth);
        init.set(JAVA_INT, Abi.QP_INIT_MAX_SEND_SGE, SendBatch.MAX_PIECES);
        init.set(JAVA_INT, Abi.QP_INIT_MAX_INLINE, inline);
        init.set(JAVA_INT, Abi.QP_INIT_TYPE, Abi.IBV_QPT_RC);
        if (libs.cm.rdma_create_qp(pointer, ((LinuxDomain) domain).pointer, init.address()) == 0) {
          // Some devices grant less than was asked for, or nothing, and still succeed.
          return new LinuxQueuePair(
              libs,
              this,
              completions,
              sharedQueue,
              Math.min(inline, init.get(JAVA_INT, Abi.QP_INIT_MAX_INLINE)));
        }
      }
      throw libs.queueFailure("rdma_create_qp");
    }
  }

  @Override
  public int mtu() throws IOException {
    return 256 << (portAttribute(Abi.PORT_ATTR_ACTIVE_MTU) - Abi.IBV_MTU_256);
  }

  byte portNumber() {
    return Libraries.bytesAt(pointer + Abi.CM_ID_PORT, 1).get(JAVA_BYTE, 0);
  }

  @Override
  public boolean isPortUp() throws IOException {
    return portAttribute(Abi.PORT_ATTR_STATE) >= Abi.IBV_PORT_ACTIVE;
  }

  @Override
  public Verbs.DatagramPair createDatagramPair(
      Verbs.Domain domain,
      Verbs.CompletionQueue sends,
      int sendDepth,
      Verbs.CompletionQueue receives,
      int receiveDepth)
      throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment init = arena.allocate(Abi.QP_INIT_BYTES, 8);
      init.set(JAVA_LONG, Abi.QP_INIT_SEND_CQ, ((LinuxCompletionQueue) sends).pointer);
      init.set(JAVA_LONG, Abi.QP_INIT_RECV_CQ, ((LinuxCompletionQueue) receives).pointer);
      init.set(JAVA_INT, Abi.QP_INIT_MAX_SEND_WR, sendDepth);
      init.set(JAVA_INT, Abi.QP_INIT_MAX_RECV_WR, receiveDepth);
      init.set(JAVA_INT, Abi.QP_INIT_MAX_SEND_SGE, 1);
      init.set(JAVA_INT, Abi.QP_INIT_MAX_RECV_SGE, 1);
      init.set(JAVA_INT, Abi.QP_INIT_TYPE, Abi.IBV_QPT_UD);
      long pd = ((LinuxDomain) domain).pointer;
      if (libs.cm.rdma_create_qp(pointer, pd, init.address()) != 0) {
        throw libs.queueFailure("rdma_create_qp");
      }
      return new LinuxDatagramPair(libs, this, pd);
    }
  }

  @Override
  public void join(InetSocketAddress group) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      if (libs.cm.rdma_join_multicast(pointer, Sockaddr.encode(arena, group), 0) != 0) {
        throw libs.errno() == ENOTSUPP && group.getAddress() instanceof Inet6Address
            ? new TransportUnavailableException(
                "Linux has no IPv6 groups on RoCE v2", "Use an IPv4 group, or udp://.")
            : libs.failure("rdma_join_multicast");
      }
    }
  }

  /** If this fails the join had failed, or the device has gone. */
  @Override
  public void leave(InetSocketAddress group) {
    try (Arena arena = Arena.ofConfined()) {
      libs.cm.rdma_leave_multicast(pointer, Sockaddr.encode(arena, group));
    }
  }

  @Override
  public void connect(ByteBuffer privateData, int reads) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      libs.check(
          "rdma_connect", libs.cm.rdma_connect(pointer, parameters(arena, privateData, reads)));
    }
  }

  @Override
  public void accept(ByteBuffer privateData, int reads) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      libs.check(
          "rdma_accept", libs.cm.rdma_accept(pointer, parameters(arena, privateData, reads)));
    }
  }

  /** If this fails the peer has gone already. */
  @Override
  public void reject(ByteBuffer privateData) {
    try (Arena arena = Arena.ofConfined()) {
      libs.cm.rdma_reject(pointer, copy(arena, privateData), (byte) privateData.remaining());
    }
  }

  /** If this fails there was no connection to end. */
  @Override
  public void disconnect() {
    libs.cm.rdma_disconnect(pointer);
  }

  @Override
  public void migrate(Verbs.Channel target) throws IOException {
    libs.check(
        "rdma_migrate_id", libs.cm.rdma_migrate_id(pointer, ((LinuxChannel) target).pointer));
    moveTo((LinuxChannel) target);
  }

  @Override
  public void destroy() {
    moveTo(null);
    libs.checkFreed("rdma_destroy_id", libs.cm.rdma_destroy_id(pointer));
  }

  long context() {
    return Libraries.pointerAt(pointer + Abi.CM_ID_VERBS);
  }

  /** Called on the thread that reads the device's events. */
  void raise(Verbs.Event.Kind kind, String detail) {
    LinuxChannel current = channel;
    if (current != null) {
      current.raise(kind, this, detail);
    }
  }

  private int setOption(int option, int value) {
    try (Arena arena = Arena.ofConfined()) {
      return setOption(option, arena.allocateFrom(JAVA_BYTE, (byte) value));
    }
  }

  private int setOption(int option, MemorySegment value) {
    return libs.cm.rdma_set_option(
        pointer, Abi.RDMA_OPTION_ID, option, value.address(), value.byteSize());
  }

  private int portAttribute(int offset) throws IOException {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment port = arena.allocate(Abi.PORT_ATTR_BYTES, 8);
      libs.check(
          "ibv_query_port", libs.ibv.ibv_query_port(context(), portNumber(), port.address()));
      return port.get(JAVA_INT, offset);
    }
  }

  private void moveTo(@Nullable LinuxChannel target) {
    LinuxChannel current = channel;
    if (current != null) {
      current.remove(this);
    }
    if (target != null) {
      target.add(this);
    }
    channel = target;
  }

  private static long parameters(Arena arena, ByteBuffer privateData, int reads) {
    MemorySegment out = arena.allocate(Abi.CONN_BYTES, 8);
    out.set(JAVA_LONG, Abi.CONN_PRIVATE_DATA, copy(arena, privateData));
    out.set(JAVA_BYTE, Abi.CONN_PRIVATE_DATA_LENGTH, (byte) privateData.remaining());
    out.set(JAVA_BYTE, Abi.CONN_READS_SERVED, (byte) reads);
    out.set(JAVA_BYTE, Abi.CONN_READS_MADE, (byte) reads);
    out.set(JAVA_BYTE, Abi.CONN_RETRY_COUNT, RETRIES);
    out.set(JAVA_BYTE, Abi.CONN_RNR_RETRY_COUNT, RETRIES);
    return out.address();
  }

  private static long copy(Arena arena, ByteBuffer bytes) {
    return arena.allocate(bytes.remaining()).copyFrom(MemorySegment.ofBuffer(bytes)).address();
  }
}
