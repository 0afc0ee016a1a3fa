package org.cuttle.rdma.jnr;

/** The functions of libibverbs that the control path calls. Every pointer is a {@code long}. */
public interface Ibverbs {
  String ibv_get_device_name(long device);

  int ibv_query_device(long context, long attributes);

  int ibv_query_port(long context, byte port, long attributes);

  long ibv_create_ah(long pd, long attributes);

  int ibv_destroy_ah(long ah);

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
