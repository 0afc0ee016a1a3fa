package org.cuttle.bench;

/** A client and a server, with one thread each, that echo until they are closed. */
interface Echo extends AutoCloseable {
  /** Returns how many echoes have come back. Any thread may call it. */
  long echoes();

  @Override
  void close();
}
