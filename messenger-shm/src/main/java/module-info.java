/** The shared-memory transport, for peers on one host. It needs Linux, and no JVM flag. */
module org.cuttle.shm {
  requires static org.jspecify;
  requires transitive org.cuttle;

  exports org.cuttle.shm;

  provides org.cuttle.transport.TransportProvider with
      org.cuttle.shm.link.ShmProvider;
}
