/** Off-heap pools of fixed-size, reference-counted chunks. */
module org.cuttle.memory {
  requires static transitive org.jspecify;

  exports org.cuttle.memory;
}
