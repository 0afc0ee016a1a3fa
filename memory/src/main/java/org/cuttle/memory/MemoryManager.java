package org.cuttle.memory;

import org.jspecify.annotations.Nullable;

/**
 * The two pools of chunks that one messenger's links use: its receive {@link Cluster} and its send
 * Cluster. Any thread may call it.
 *
 * @param receive the chunks that bytes from the network are read into
 * @param send the chunks that hold bytes which are about to be sent
 */
public record MemoryManager(Cluster receive, Cluster send) {
  /** Returns whether {@code address} lies in the receive Cluster. */
  public boolean isRxBuffer(long address) {
    return receive.owns(address);
  }

  /** Returns whether {@code address} lies in the send Cluster. */
  public boolean isTxBuffer(long address) {
    return send.owns(address);
  }

  /**
   * Returns the Cluster that owns {@code address}, or null if neither does. This only compares
   * addresses, so it is cheap.
   */
  public @Nullable Cluster clusterOf(long address) {
    return isRxBuffer(address) ? receive : isTxBuffer(address) ? send : null;
  }

  /** Returns how many chunks of the two Clusters are taken. */
  public int chunksInUse() {
    return receive.chunkCount() - receive.available() + send.chunkCount() - send.available();
  }
}
