package org.cuttle.bench.ipc;

/**
 * One end of {@link IpcBenchmark}, driven by the one thread of its process. The server answers only
 * the messages that ask for an answer.
 */
interface IpcEnd extends AutoCloseable {
  /** Returns what a client needs to reach this server. */
  String address();

  /** Returns false if there is no room. */
  boolean send(boolean wantsAnswer);

  /** Returns how much it did. */
  int poll();

  long answers();

  @Override
  void close();
}
