package org.cuttle.metrics;

/**
 * Every counter. Each is a total, which only grows, or a {@linkplain #isLevel level}, which only a
 * messenger has. Immutable.
 */
public enum Counter {
  /** Messages, requests and replies that a session has taken. */
  MESSAGES_SENT,
  /** Their front and data. */
  BYTES_SENT,
  /** Messages, requests and replies that have arrived whole. */
  MESSAGES_RECEIVED,
  /** Their front and data. */
  BYTES_RECEIVED,
  /** Accepted messages that will never be acknowledged. */
  MESSAGES_UNDELIVERED,
  /** Bytes that a broken link lost, and that had to be queued again. */
  BYTES_RETRANSMITTED,
  /**
   * Bytes of data that the messenger copied, in sending or in receiving. The kernel's copies do not
   * count.
   */
  BYTES_COPIED,
  /**
   * Bytes of messages' data that were sent by RDMA Read or Write, and bytes of this end's gets and
   * puts that moved with no work at the owner.
   */
  BYTES_ONE_SIDED,
  /** Links that failed under a session. */
  LINK_FAILURES,
  /** Those of them that failed a checksum. */
  CORRUPT_FRAMES,
  /** Times that a socket would take no more. */
  STOPS_SOCKET_FULL,
  /** Times that an RDMA link had no send-queue slot. */
  STOPS_RING_FULL,
  /** Times that an RDMA link had no credit from its peer. */
  STOPS_NO_CREDIT,
  /** Times that an RDMA link had no send chunk to copy into. */
  STOPS_NO_CHUNKS,
  /** Times that an RDMA link waited for a step of a one-sided transfer. */
  STOPS_TRANSFER,
  /** Times that a lossless session had to wait for a new link. */
  STOPS_LINK_DOWN,
  /** Calls that handed bytes to the kernel, the device or a shared ring. */
  DOORBELLS,
  /** RDMA sends, Reads, Writes, and changes to memory windows. */
  WORK_REQUESTS,
  /** Those of them that asked for a completion. */
  SIGNALLED_REQUESTS,
  /** Messages that were over maxMessageSize or maxFrontSize, in either direction. */
  MESSAGES_TOO_LARGE,
  /** Requests that were over maxPendingRequests. */
  REQUESTS_REFUSED,
  /** Incoming links that were turned away for who they were, or for what they sent. */
  STRANGERS_REFUSED,
  /**
   * Incoming links that were turned away for their secret or their token, or whose token expired.
   */
  CREDENTIALS_REFUSED,
  /** Peers that were turned away, and dials that were refused, at maxConnections. */
  CONNECTIONS_REFUSED,
  /** Incoming handshakes that ran out of time, or made way at maxHandshakes. */
  HANDSHAKES_DROPPED,
  /**
   * Sessions that were reset at maxWaitingSessions, or because their peer had stalled with memory
   * that others needed.
   */
  SESSIONS_DROPPED,
  /**
   * Times that a stalled or absent peer had to give up half-received messages, to send them again.
   */
  PARTIALS_DROPPED,
  /** Times that accepting paused, usually for want of file descriptors. */
  ACCEPT_PAUSES,
  /** Datagrams that were handed to the kernel or the device. */
  DATAGRAMS_SENT,
  /** Datagrams that arrived sound. Each counts once, however many subscribers see it. */
  DATAGRAMS_RECEIVED,
  /**
   * Gaps in a sender's numbering: datagrams that were lost on the way, or for want of a receive
   * buffer.
   */
  DATAGRAMS_MISSED,
  /** Datagrams that failed their checksum. */
  DATAGRAMS_CORRUPT,
  /** Packets that were not Cuttle's, or were for another group or cluster. */
  DATAGRAMS_FOREIGN,
  /**
   * Datagrams that were late or repeated, or that there was no room to send or for a subscriber to
   * keep.
   */
  DATAGRAMS_DROPPED,
  /** Datagrams that were refused for being over their path's MTU. */
  DATAGRAMS_TOO_LARGE,
  /** Times that a group was joined again, because its address or device had changed. */
  GROUP_REJOINS,
  /** Buffers that leak detection found never to have been closed. */
  LEAKS,
  /** A level: connections that have not ended. */
  CONNECTIONS,
  /** A level: taken chunks of the send Cluster. */
  SEND_CHUNKS_IN_USE,
  /** A level: taken chunks of the receive Cluster, which includes those posted to a device. */
  RECEIVE_CHUNKS_IN_USE,

  /** A level: taken blocks of the pool that holds messages' bytes. */
  BLOCKS_IN_USE,
  /** A level: the bytes of memoryLimit that hold messages, or back the windows that peers have. */
  MEMORY_IN_USE,
  /** A level: the published regions that have not been revoked. */
  REGIONS_PUBLISHED,
  /** Times that the engine itself threw. Each is passed to the error handler. */
  ENGINE_FAILURES,
  /** Requests that ran out of time. Only a messenger counts them. */
  REQUESTS_TIMED_OUT,
  /** Sends that found their queue full, or no memory. */
  PUSH_BACKS,
  /** A level: bytes that are queued to leave, or not yet acknowledged. */
  QUEUED_BYTES,
  /** A level: requests that await their replies. */
  PENDING_REQUESTS,
  /** A level, which never changes: the bytes of memoryLimit. */
  MEMORY_LIMIT;

  /** Returns whether it rises and falls. Otherwise it is a total. */
  public boolean isLevel() {
    return switch (this) {
      case CONNECTIONS,
          SEND_CHUNKS_IN_USE,
          RECEIVE_CHUNKS_IN_USE,
          BLOCKS_IN_USE,
          MEMORY_IN_USE,
          REGIONS_PUBLISHED,
          QUEUED_BYTES,
          PENDING_REQUESTS,
          MEMORY_LIMIT ->
          true;
      default -> false;
    };
  }
}
