package org.cuttle.metrics;

/**
 * The counters that {@link org.cuttle.Messenger#counters} and {@link
 * org.cuttle.Connection#counters} report. Each is either a total, which only grows, or a
 * {@linkplain #isLevel level}, which rises and falls. Levels are reported for a whole messenger,
 * and not for a connection. Immutable.
 */
public enum Counter {
  /** Messages, requests and replies that a session has accepted for sending. */
  MESSAGES_SENT,
  /** Bytes of front and data in the messages that {@link #MESSAGES_SENT} counts. */
  BYTES_SENT,
  /** Messages, requests and replies that have arrived whole. */
  MESSAGES_RECEIVED,
  /** Bytes of front and data in the messages that {@link #MESSAGES_RECEIVED} counts. */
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
   * puts that moved with no help from a worker of the region's owner.
   */
  BYTES_ONE_SIDED,
  /** Links that failed while they were carrying a session. */
  LINK_FAILURES,
  /** Links that failed because a frame was damaged. {@link #LINK_FAILURES} counts them too. */
  CORRUPT_FRAMES,
  /** Times that sending paused because a socket's buffer was full. */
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
  /** Calls that handed bytes to the kernel, the device or a ring in shared memory. */
  DOORBELLS,
  /** RDMA sends, Reads, Writes, and changes to memory windows. */
  WORK_REQUESTS,
  /** Those of the {@link #WORK_REQUESTS} that asked the device for a completion. */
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
  /** Incoming handshakes that ran out of time, or were dropped for newer ones at maxHandshakes. */
  HANDSHAKES_DROPPED,
  /**
   * Sessions that were reset at maxWaitingSessions, or because their peer had stalled with memory
   * that others needed.
   */
  SESSIONS_DROPPED,
  /**
   * Times that half-received messages were dropped to free memory, because their sender had stalled
   * or had no link. The sender sends those messages again.
   */
  PARTIALS_DROPPED,
  /** Times that accepting paused, usually for want of file descriptors. */
  ACCEPT_PAUSES,
  /** Datagrams that were handed to the kernel or the device. */
  DATAGRAMS_SENT,
  /** Datagrams that arrived undamaged. Each counts once, however many subscribers see it. */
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
  /**
   * A level: the bytes of memoryLimit that hold messages, or are set aside for what peers have been
   * given credit to send.
   */
  MEMORY_IN_USE,
  /** A level: the published regions that have not been revoked. */
  REGIONS_PUBLISHED,
  /** Times that Cuttle's own code threw an exception. Each is passed to the error handler. */
  ENGINE_FAILURES,
  /**
   * Requests that ran out of time. They are counted for a whole messenger, and not for a
   * connection.
   */
  REQUESTS_TIMED_OUT,
  /** Sends that found their queue full, or no memory. */
  PUSH_BACKS,
  /** A level: bytes that are queued to leave, or not yet acknowledged. */
  QUEUED_BYTES,
  /** A level: requests that await their replies. */
  PENDING_REQUESTS,
  /** A level, which never changes: the bytes of memoryLimit. */
  MEMORY_LIMIT;

  /** Returns whether this counter is a level, which rises and falls. Otherwise it is a total. */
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
