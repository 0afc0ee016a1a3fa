/** The RDMA transport. It needs Linux, rdma-core and {@code --enable-native-access}. */
module org.cuttle.rdma {
  requires static org.jspecify;
  requires jdk.jfr;
  requires org.cuttle;
  requires org.jnrproject.ffi;

  // jnr-ffi uses these, but is an automatic module and so cannot ask for them.
  requires org.objectweb.asm.commons;
  requires org.objectweb.asm.util;

  exports org.cuttle.rdma.jnr;

  provides org.cuttle.transport.TransportProvider with
      org.cuttle.rdma.RdmaProvider;
}
