/** Off-heap pools of fixed-size, reference-counted chunks. */
module org.cuttle.memory {
  requires static transitive org.jspecify;
  requires org.slf4j;

  exports org.cuttle.memory;
}
