package org.cuttle.rdma.jnr;

/** The functions of librdmacm that the control path calls. Every pointer is a {@code long}. */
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

  int rdma_join_multicast(long id, long address, long userData);

  int rdma_leave_multicast(long id, long address);
}
