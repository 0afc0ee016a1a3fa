/** A messenger's metrics, for Micrometer. */
module org.cuttle.micrometer {
  requires static org.jspecify;
  requires transitive micrometer.core;
  requires transitive org.cuttle;

  exports org.cuttle.micrometer;
}
