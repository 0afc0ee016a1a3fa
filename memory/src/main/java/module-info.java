/** Off-heap pools of fixed-size, reference-counted chunks. */
@SuppressWarnings("module") // The messenger is built after this.
module org.cuttle.memory {
  requires static transitive org.jspecify;
  requires static org.slf4j;

  exports org.cuttle.memory;
  exports org.cuttle.memory.log to
      org.cuttle;
  exports org.cuttle.memory.os to
      org.cuttle;
}
