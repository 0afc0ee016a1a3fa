/** The messenger. Add a transport's module beside it; it is found by itself. */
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
