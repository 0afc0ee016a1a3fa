package org.cuttle.grpc.client;

import io.grpc.Attributes;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.Connection;
import org.cuttle.grpc.call.TransportAttributes;
import org.jspecify.annotations.Nullable;

/**
 * One of a channel's connections. Once it is retired it gets no new calls, and closes after the
 * last that it has. Any thread may call it.
 */
final class ChannelConnection {
  final Connection connection;

  private final AtomicInteger calls = new AtomicInteger();
  private volatile boolean retired;
  private volatile @Nullable Attributes attributes;

  ChannelConnection(Connection connection) {
    this.connection = connection;
  }

  /** It must have connected. */
  Attributes attributes() {
    Attributes known = attributes;
    if (known == null) {
      known = TransportAttributes.of(connection);
      attributes = known;
    }
    return known;
  }

  boolean hasCalls() {
    return calls.get() > 0;
  }

  boolean isRetired() {
    return retired;
  }

  void onCallStarted() {
    calls.incrementAndGet();
  }

  void onCallEnded() {
    if (calls.decrementAndGet() == 0 && retired) {
      close();
    }
  }

  void retire() {
    retired = true;
    if (calls.get() == 0) {
      close();
    }
  }

  /** With no link there is nobody to say goodbye to, so it does not wait for one. */
  private void close() {
    if (connection.transport().isPresent()) {
      connection.close();
    } else {
      connection.markDown();
    }
  }
}
