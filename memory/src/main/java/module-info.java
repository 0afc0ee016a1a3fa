/** Off-heap pools of fixed-size, reference-counted chunks. */
@SuppressWarnings("module") // The messenger is built after this.
module org.cuttle.memory {
  requires static transitive org.jspecify;

  exports org.cuttle.memory;
  exports org.cuttle.memory.os to
      org.cuttle;
}
