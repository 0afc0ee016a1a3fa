package org.cuttle.rdma.verbs;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/**
 * The struct offsets and constants of libibverbs, librdmacm and libc on 64-bit Linux. A test checks
 * each value against the installed C headers. It compiles the expression in the constant's {@link
 * C} annotation, or the constant's name if it has no annotation.
 */
public final class Abi {
  /** The C expression that gives a constant its value. */
  @Retention(RetentionPolicy.RUNTIME)
  public @interface C {
    String value();
  }

  @C("sizeof(struct ibv_send_wr)")
  public static final int SEND_WR_BYTES = 128;

  @C("offsetof(struct ibv_send_wr, wr_id)")
  public static final int SEND_WR_ID = 0;

  @C("offsetof(struct ibv_send_wr, next)")
  public static final int SEND_WR_NEXT = 8;

  @C("offsetof(struct ibv_send_wr, sg_list)")
  public static final int SEND_WR_SG_LIST = 16;

  @C("offsetof(struct ibv_send_wr, num_sge)")
  public static final int SEND_WR_NUM_SGE = 24;

  @C("offsetof(struct ibv_send_wr, opcode)")
  public static final int SEND_WR_OPCODE = 28;

  @C("offsetof(struct ibv_send_wr, send_flags)")
  public static final int SEND_WR_FLAGS = 32;

  @C("offsetof(struct ibv_send_wr, imm_data)")
  public static final int SEND_WR_IMMEDIATE = 36;

  @C("offsetof(struct ibv_send_wr, invalidate_rkey)")
  public static final int SEND_WR_INVALIDATE_KEY = 36;

  @C("offsetof(struct ibv_send_wr, wr.rdma.remote_addr)")
  public static final int SEND_WR_REMOTE_ADDRESS = 40;

  @C("offsetof(struct ibv_send_wr, wr.rdma.rkey)")
  public static final int SEND_WR_REMOTE_KEY = 48;

  @C("offsetof(struct ibv_send_wr, bind_mw.mw)")
  public static final int SEND_WR_BIND_MEMORY_WINDOW = 80;

  @C("offsetof(struct ibv_send_wr, bind_mw.rkey)")
  public static final int SEND_WR_BIND_KEY = 88;

  @C("offsetof(struct ibv_send_wr, bind_mw.bind_info.mr)")
  public static final int SEND_WR_BIND_REGION = 96;

  @C("offsetof(struct ibv_send_wr, bind_mw.bind_info.addr)")
  public static final int SEND_WR_BIND_ADDRESS = 104;

  @C("offsetof(struct ibv_send_wr, bind_mw.bind_info.length)")
  public static final int SEND_WR_BIND_LENGTH = 112;

  @C("offsetof(struct ibv_send_wr, bind_mw.bind_info.mw_access_flags)")
  public static final int SEND_WR_BIND_ACCESS = 120;

  @C("offsetof(struct ibv_send_wr, wr.ud.ah)")
  public static final int SEND_WR_UD_HANDLE = 40;

  @C("offsetof(struct ibv_send_wr, wr.ud.remote_qpn)")
  public static final int SEND_WR_UD_QP_NUM = 48;

  @C("offsetof(struct ibv_send_wr, wr.ud.remote_qkey)")
  public static final int SEND_WR_UD_QKEY = 52;

  @C("sizeof(struct ibv_recv_wr)")
  public static final int RECV_WR_BYTES = 32;

  @C("offsetof(struct ibv_recv_wr, wr_id)")
  public static final int RECV_WR_ID = 0;

  @C("offsetof(struct ibv_recv_wr, next)")
  public static final int RECV_WR_NEXT = 8;

  @C("offsetof(struct ibv_recv_wr, sg_list)")
  public static final int RECV_WR_SG_LIST = 16;

  @C("offsetof(struct ibv_recv_wr, num_sge)")
  public static final int RECV_WR_NUM_SGE = 24;

  @C("sizeof(struct ibv_sge)")
  public static final int SGE_BYTES = 16;

  @C("offsetof(struct ibv_sge, addr)")
  public static final int SGE_ADDRESS = 0;

  @C("offsetof(struct ibv_sge, length)")
  public static final int SGE_LENGTH = 8;

  @C("offsetof(struct ibv_sge, lkey)")
  public static final int SGE_LKEY = 12;

  @C("sizeof(struct ibv_wc)")
  public static final int WC_BYTES = 48;

  @C("offsetof(struct ibv_wc, wr_id)")
  public static final int WC_ID = 0;

  @C("offsetof(struct ibv_wc, status)")
  public static final int WC_STATUS = 8;

  @C("offsetof(struct ibv_wc, opcode)")
  public static final int WC_OPCODE = 12;

  @C("offsetof(struct ibv_wc, vendor_err)")
  public static final int WC_VENDOR_ERROR = 16;

  @C("offsetof(struct ibv_wc, byte_len)")
  public static final int WC_LENGTH = 20;

  @C("offsetof(struct ibv_wc, imm_data)")
  public static final int WC_IMMEDIATE = 24;

  @C("offsetof(struct ibv_wc, qp_num)")
  public static final int WC_QP_NUM = 28;

  @C("offsetof(struct ibv_wc, src_qp)")
  public static final int WC_SOURCE_QP = 32;

  @C("offsetof(struct ibv_wc, slid)")
  public static final int WC_SOURCE_LID = 42;

  @C("offsetof(struct ibv_wc, wc_flags)")
  public static final int WC_FLAGS = 36;

  @C("offsetof(struct ibv_context, device)")
  public static final int CONTEXT_DEVICE = 0;

  @C("offsetof(struct ibv_context, async_fd)")
  public static final int CONTEXT_ASYNC_FD = 268;

  @C("offsetof(struct ibv_context, num_comp_vectors)")
  public static final int CONTEXT_VECTORS = 272;

  @C("offsetof(struct ibv_context, ops.alloc_mw)")
  public static final int CONTEXT_ALLOC_MW = 64;

  @C("offsetof(struct ibv_context, ops.dealloc_mw)")
  public static final int CONTEXT_DEALLOC_MW = 80;

  @C("offsetof(struct ibv_context, ops.poll_cq)")
  public static final int CONTEXT_POLL_CQ = 96;

  @C("offsetof(struct ibv_context, ops.req_notify_cq)")
  public static final int CONTEXT_REQ_NOTIFY_CQ = 104;

  @C("offsetof(struct ibv_context, ops.post_srq_recv)")
  public static final int CONTEXT_POST_SRQ_RECV = 168;

  @C("offsetof(struct ibv_context, ops.post_send)")
  public static final int CONTEXT_POST_SEND = 208;

  @C("offsetof(struct ibv_context, ops.post_recv)")
  public static final int CONTEXT_POST_RECV = 216;

  @C("sizeof(struct ibv_port_attr)")
  public static final int PORT_ATTR_BYTES = 52;

  @C("offsetof(struct ibv_port_attr, state)")
  public static final int PORT_ATTR_STATE = 0;

  @C("offsetof(struct ibv_port_attr, active_mtu)")
  public static final int PORT_ATTR_ACTIVE_MTU = 8;

  @C("sizeof(struct ibv_grh)")
  public static final int GRH_BYTES = 40;

  @C("offsetof(struct ibv_grh, sgid)")
  public static final int GRH_SOURCE_GID = 8;

  @C("sizeof(struct ibv_device_attr)")
  public static final int DEVICE_ATTR_BYTES = 232;

  @C("offsetof(struct ibv_device_attr, device_cap_flags)")
  public static final int DEVICE_ATTR_CAPABILITIES = 116;

  @C("offsetof(struct ibv_device_attr, max_qp_rd_atom)")
  public static final int DEVICE_ATTR_MAX_READS_SERVED = 144;

  @C("offsetof(struct ibv_device_attr, max_qp_init_rd_atom)")
  public static final int DEVICE_ATTR_MAX_READS_MADE = 156;

  @C("offsetof(struct ibv_device_attr, max_cqe)")
  public static final int DEVICE_ATTR_MAX_CQE = 132;

  @C("offsetof(struct ibv_device_attr, max_srq_wr)")
  public static final int DEVICE_ATTR_MAX_SRQ_WR = 216;

  @C("sizeof(struct ibv_qp_init_attr)")
  public static final int QP_INIT_BYTES = 64;

  @C("offsetof(struct ibv_qp_init_attr, send_cq)")
  public static final int QP_INIT_SEND_CQ = 8;

  @C("offsetof(struct ibv_qp_init_attr, recv_cq)")
  public static final int QP_INIT_RECV_CQ = 16;

  @C("offsetof(struct ibv_qp_init_attr, srq)")
  public static final int QP_INIT_SRQ = 24;

  @C("offsetof(struct ibv_qp_init_attr, cap.max_send_wr)")
  public static final int QP_INIT_MAX_SEND_WR = 32;

  @C("offsetof(struct ibv_qp_init_attr, cap.max_recv_wr)")
  public static final int QP_INIT_MAX_RECV_WR = 36;

  @C("offsetof(struct ibv_qp_init_attr, cap.max_recv_sge)")
  public static final int QP_INIT_MAX_RECV_SGE = 44;

  @C("offsetof(struct ibv_qp_init_attr, cap.max_send_sge)")
  public static final int QP_INIT_MAX_SEND_SGE = 40;

  @C("offsetof(struct ibv_qp_init_attr, cap.max_inline_data)")
  public static final int QP_INIT_MAX_INLINE = 48;

  @C("offsetof(struct ibv_qp_init_attr, qp_type)")
  public static final int QP_INIT_TYPE = 52;

  @C("sizeof(struct ibv_qp_attr)")
  public static final int QP_ATTR_BYTES = 144;

  @C("offsetof(struct ibv_qp_attr, qp_state)")
  public static final int QP_ATTR_STATE = 0;

  @C("sizeof(struct ibv_srq_init_attr)")
  public static final int SRQ_INIT_BYTES = 24;

  @C("offsetof(struct ibv_srq_init_attr, attr.max_wr)")
  public static final int SRQ_INIT_MAX_WR = 8;

  @C("offsetof(struct ibv_srq_init_attr, attr.max_sge)")
  public static final int SRQ_INIT_MAX_SGE = 12;

  @C("offsetof(struct ibv_qp, qp_num)")
  public static final int QP_NUM = 52;

  @C("offsetof(struct ibv_mr, lkey)")
  public static final int MR_LKEY = 36;

  @C("offsetof(struct ibv_mw, rkey)")
  public static final int MW_RKEY = 16;

  @C("offsetof(struct ibv_comp_channel, fd)")
  public static final int COMP_CHANNEL_FD = 8;

  @C("sizeof(struct ibv_async_event)")
  public static final int ASYNC_EVENT_BYTES = 16;

  @C("offsetof(struct ibv_async_event, element)")
  public static final int ASYNC_EVENT_ELEMENT = 0;

  @C("offsetof(struct ibv_async_event, event_type)")
  public static final int ASYNC_EVENT_TYPE = 8;

  @C("offsetof(struct rdma_event_channel, fd)")
  public static final int EVENT_CHANNEL_FD = 0;

  @C("offsetof(struct rdma_cm_id, verbs)")
  public static final int CM_ID_VERBS = 0;

  @C("offsetof(struct rdma_cm_id, qp)")
  public static final int CM_ID_QP = 24;

  @C("offsetof(struct rdma_cm_id, route.addr.src_addr)")
  public static final int CM_ID_SOURCE = 32;

  @C("offsetof(struct rdma_cm_id, route.addr.dst_addr)")
  public static final int CM_ID_DESTINATION = 160;

  @C("offsetof(struct rdma_cm_event, id)")
  public static final int CM_EVENT_ID = 0;

  @C("offsetof(struct rdma_cm_event, event)")
  public static final int CM_EVENT_TYPE = 16;

  @C("offsetof(struct rdma_cm_event, status)")
  public static final int CM_EVENT_STATUS = 20;

  @C("offsetof(struct rdma_cm_event, param.conn)")
  public static final int CM_EVENT_CONN = 24;

  @C("offsetof(struct rdma_cm_id, port_num)")
  public static final int CM_ID_PORT = 348;

  @C("offsetof(struct rdma_cm_event, param.ud)")
  public static final int CM_EVENT_UD = 24;

  @C("sizeof(struct rdma_ud_param)")
  public static final int UD_BYTES = 56;

  @C("offsetof(struct rdma_ud_param, ah_attr)")
  public static final int UD_ADDRESS = 16;

  @C("offsetof(struct rdma_ud_param, ah_attr.grh.dgid)")
  public static final int UD_DESTINATION_GID = 16;

  @C("offsetof(struct rdma_ud_param, ah_attr.grh.traffic_class)")
  public static final int UD_TRAFFIC_CLASS = 38;

  @C("offsetof(struct rdma_ud_param, ah_attr.dlid)")
  public static final int UD_DESTINATION_LID = 40;

  @C("offsetof(struct rdma_ud_param, qp_num)")
  public static final int UD_QP_NUM = 48;

  @C("offsetof(struct rdma_ud_param, qkey)")
  public static final int UD_QKEY = 52;

  @C("sizeof(struct rdma_conn_param)")
  public static final int CONN_BYTES = 24;

  @C("offsetof(struct rdma_conn_param, private_data)")
  public static final int CONN_PRIVATE_DATA = 0;

  @C("offsetof(struct rdma_conn_param, private_data_len)")
  public static final int CONN_PRIVATE_DATA_LENGTH = 8;

  @C("offsetof(struct rdma_conn_param, responder_resources)")
  public static final int CONN_READS_SERVED = 9;

  @C("offsetof(struct rdma_conn_param, initiator_depth)")
  public static final int CONN_READS_MADE = 10;

  @C("offsetof(struct rdma_conn_param, retry_count)")
  public static final int CONN_RETRY_COUNT = 12;

  @C("offsetof(struct rdma_conn_param, rnr_retry_count)")
  public static final int CONN_RNR_RETRY_COUNT = 13;

  @C("offsetof(struct sockaddr_in, sin_family)")
  public static final int SOCKADDR_IN_FAMILY = 0;

  @C("offsetof(struct sockaddr_in, sin_port)")
  public static final int SOCKADDR_IN_PORT = 2;

  @C("offsetof(struct sockaddr_in, sin_addr)")
  public static final int SOCKADDR_IN_ADDRESS = 4;

  @C("sizeof(struct sockaddr_in6)")
  public static final int SOCKADDR_IN6_BYTES = 28;

  @C("offsetof(struct sockaddr_in6, sin6_port)")
  public static final int SOCKADDR_IN6_PORT = 2;

  @C("offsetof(struct sockaddr_in6, sin6_addr)")
  public static final int SOCKADDR_IN6_ADDRESS = 8;

  @C("offsetof(struct sockaddr_in6, sin6_scope_id)")
  public static final int SOCKADDR_IN6_SCOPE = 24;

  @C("sizeof(struct pollfd)")
  public static final int POLLFD_BYTES = 8;

  @C("offsetof(struct pollfd, fd)")
  public static final int POLLFD_FD = 0;

  @C("offsetof(struct pollfd, events)")
  public static final int POLLFD_EVENTS = 4;

  @C("offsetof(struct pollfd, revents)")
  public static final int POLLFD_REVENTS = 6;

  public static final int IBV_WR_SEND_WITH_IMM = 3;
  public static final int IBV_WR_RDMA_WRITE = 0;
  public static final int IBV_WR_RDMA_READ = 4;
  public static final int IBV_WR_LOCAL_INV = 7;
  public static final int IBV_WR_BIND_MW = 8;
  public static final int IBV_WR_SEND_WITH_INV = 9;
  public static final int IBV_WC_RECV = 128;
  public static final int IBV_WC_LOC_PROT_ERR = 4;
  public static final int IBV_WC_MW_BIND_ERR = 6;
  public static final int IBV_WC_REM_ACCESS_ERR = 10;
  public static final int IBV_ACCESS_REMOTE_WRITE = 2;
  public static final int IBV_ACCESS_REMOTE_READ = 4;
  public static final int IBV_ACCESS_MW_BIND = 16;
  public static final int IBV_MW_TYPE_2 = 2;
  public static final int IBV_DEVICE_MEM_WINDOW_TYPE_2A = 8388608;
  public static final int IBV_DEVICE_MEM_WINDOW_TYPE_2B = 16777216;
  public static final int IBV_SEND_SIGNALED = 2;
  public static final int IBV_SEND_INLINE = 8;
  public static final int IBV_WC_SUCCESS = 0;
  public static final int IBV_WC_WR_FLUSH_ERR = 5;
  public static final int IBV_WC_RETRY_EXC_ERR = 12;
  public static final int IBV_WC_WITH_IMM = 2;
  public static final int IBV_WC_IP_CSUM_OK = 4;
  public static final int IBV_WC_WITH_INV = 8;
  public static final int IBV_ACCESS_RELAXED_ORDERING = 1 << 20;
  public static final int IBV_ACCESS_LOCAL_WRITE = 1;
  public static final int IBV_QPT_RC = 2;
  public static final int IBV_QPT_UD = 4;
  public static final int IBV_WR_SEND = 2;
  public static final int IBV_MTU_256 = 1;
  public static final int IBV_PORT_ACTIVE = 4;
  public static final int IBV_QPS_ERR = 6;
  public static final int IBV_QP_STATE = 1;
  public static final int IBV_EVENT_CQ_ERR = 0;
  public static final int IBV_EVENT_QP_FATAL = 1;
  public static final int IBV_EVENT_QP_REQ_ERR = 2;
  public static final int IBV_EVENT_QP_ACCESS_ERR = 3;
  public static final int IBV_EVENT_DEVICE_FATAL = 8;
  public static final int IBV_EVENT_PORT_ERR = 10;
  public static final int IBV_EVENT_SRQ_ERR = 14;
  public static final int IBV_EVENT_QP_LAST_WQE_REACHED = 16;

  public static final int RDMA_PS_TCP = 262;
  public static final int RDMA_PS_UDP = 273;
  public static final int RDMA_CM_EVENT_MULTICAST_JOIN = 12;
  public static final int RDMA_OPTION_ID = 0;
  public static final int RDMA_OPTION_ID_TOS = 0;
  public static final int RDMA_OPTION_ID_AFONLY = 2;
  public static final int RDMA_OPTION_ID_ACK_TIMEOUT = 3;
  public static final int RDMA_CM_EVENT_ADDR_RESOLVED = 0;
  public static final int RDMA_CM_EVENT_ADDR_ERROR = 1;
  public static final int RDMA_CM_EVENT_ROUTE_RESOLVED = 2;
  public static final int RDMA_CM_EVENT_CONNECT_REQUEST = 4;
  public static final int RDMA_CM_EVENT_REJECTED = 8;
  public static final int RDMA_CM_EVENT_ESTABLISHED = 9;
  public static final int RDMA_CM_EVENT_DISCONNECTED = 10;
  public static final int RDMA_CM_EVENT_DEVICE_REMOVAL = 11;
  public static final int RDMA_CM_EVENT_ADDR_CHANGE = 14;
  public static final int RDMA_CM_EVENT_TIMEWAIT_EXIT = 15;

  public static final int AF_INET = 2;
  public static final int AF_INET6 = 10;
  public static final int POLLIN = 1;
  public static final int F_SETFL = 4;
  public static final int O_NONBLOCK = 2048;
  public static final int EFD_NONBLOCK = 2048;
  public static final int EFD_CLOEXEC = 524288;
  public static final int EPERM = 1;
  public static final int ENOMEM = 12;
  public static final int ENODEV = 19;
  public static final int EINVAL = 22;
  public static final int EADDRNOTAVAIL = 99;

  private Abi() {}
}
