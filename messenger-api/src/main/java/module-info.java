/**
 * Cuttle's messenger, which carries messages and requests between processes. Start with the package
 * {@link org.cuttle}. A messenger also needs at least one transport, such as {@code messenger-tcp}.
 * Put the transport's module on the module path, and Cuttle finds it as a service.
 */
module org.cuttle {
  requires static transitive org.jspecify;
  requires transitive org.cuttle.memory;
  requires java.management;
  requires jdk.jfr;
  requires static jdk.management;
  requires transitive org.agrona;

  exports org.cuttle;
  exports org.cuttle.metrics;
  exports org.cuttle.transport;
  exports org.cuttle.transport.fault;
  exports org.cuttle.transport.memory;

  uses org.cuttle.transport.TransportProvider;
}
