/** The RDMA transport. It needs Linux, rdma-core and {@code --enable-native-access}. */
module org.cuttle.rdma {
  requires static org.jspecify;
  requires jdk.jfr;
  requires org.cuttle;
  requires org.jnrproject.ffi;
  requires org.slf4j;

  exports org.cuttle.rdma.linux to
      org.jnrproject.ffi;

  provides org.cuttle.transport.TransportProvider with
      org.cuttle.rdma.RdmaProvider;
}
