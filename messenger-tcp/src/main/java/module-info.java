/** The TCP transport. It needs no JVM flag and no particular operating system. */
module org.cuttle.tcp {
  requires static org.jspecify;
  requires org.cuttle;

  provides org.cuttle.transport.TransportProvider with
      org.cuttle.tcp.TcpProvider;
}
