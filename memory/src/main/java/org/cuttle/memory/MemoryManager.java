package org.cuttle.memory;

import org.jspecify.annotations.Nullable;

/**
 * The receive and the send Cluster of one endpoint. Any thread may call it.
 *
 * @param receive where bytes from the wire land
 * @param send where bytes wait for the wire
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

  /** Returns the Cluster that owns {@code address}, or null. It finds the chunk by arithmetic. */
  public @Nullable Cluster clusterOf(long address) {
    return isRxBuffer(address) ? receive : isTxBuffer(address) ? send : null;
  }

  /** Returns how many chunks of the two Clusters are taken. */
  public int chunksInUse() {
    return receive.chunkCount() - receive.available() + send.chunkCount() - send.available();
  }
}
