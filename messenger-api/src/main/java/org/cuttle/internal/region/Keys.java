package org.cuttle.internal.region;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.cuttle.RegionHandle;
import org.cuttle.internal.answer.CallOutput;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.request.Requests;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * The keys that this end has to its peer's regions, on one link. The first transfer that names a
 * region asks the owner for its key. Only the link's worker may use it.
 */
final class Keys extends ConnectionPart {
  /** A region that got no key is asked for again after this long. The cause may have passed. */
  private static final long RETRY_NANOS = 1_000_000_000;

  final FramedLink link;
  private final DirectAccess access;
  private final Requests requests;
  private final Outbox outbox;
  private final CallOutput output;
  private final Runnable onAnswered;

  /** The keys by the numbers of their regions, with the one that was used longest ago first. */
  private final Map<Long, Key> keys = new LinkedHashMap<>(16, 0.75f, true);

  Keys(
      ConnectionStatus status,
      FramedLink link,
      DirectAccess access,
      Requests requests,
      Outbox outbox,
      CallOutput output,
      Runnable onAnswered) {
    super(status);
    this.link = link;
    this.access = access;
    this.requests = requests;
    this.outbox = outbox;
    this.output = output;
    this.onAnswered = onAnswered;
  }

  /**
   * Returns whether a transfer should wait for the answer about its key. It asks the owner if that
   * is due. A transfer whose question cannot be sent now goes on without a key.
   */
  boolean isAwaited(Transfer transfer) {
    Key key = keys.get(transfer.handle.number());
    if (key != null && key.remote == null && worker.nowNanos() >= key.retryNanos) {
      forget(key);
      key = null;
    }
    if (key == null && makeRoom()) {
      key = new Key(transfer.handle);
      key.ask(transfer);
    }
    return key != null && key.isAsking;
  }

  /** Returns the open key to a region, if there is one. */
  @Nullable Key find(RegionHandle handle) {
    Key key = keys.get(handle.number());
    return key != null && key.remote != null && !key.isRevoked && key.handle.equals(handle)
        ? key
        : null;
  }

  /** Takes a REVOKE. Returns false if it cannot be answered until some slices have ended. */
  boolean tryToGiveUp(long number) {
    Key key = keys.get(number);
    if (key != null && key.slices > 0) {
      key.isRevoked = true;
      return false;
    }
    if (key != null) {
      forget(key);
    }
    return true;
  }

  /** The session has left the link. An answer that comes later may be about another link. */
  void close() {
    List.copyOf(keys.values()).forEach(this::forget);
  }

  private boolean makeRoom() {
    if (keys.size() >= Grants.MAX_KEYS) {
      keys.values().stream()
          .filter(each -> each.slices == 0 && !each.isAsking)
          .findFirst()
          .ifPresent(this::forget);
    }
    return keys.size() < Grants.MAX_KEYS;
  }

  private void forget(Key key) {
    keys.remove(key.handle.number());
    key.isForgotten = true;
    if (key.remote != null) {
      key.remote.close();
    }
  }

  /** What is known of the key to one region. */
  final class Key {
    private final RegionHandle handle;
    private DirectAccess.@Nullable Remote remote;
    private boolean isAsking;
    private boolean isRevoked;
    private boolean isForgotten;
    private long retryNanos = Long.MAX_VALUE;

    /** How many slices the link is moving with it. */
    private int slices;

    private Key(RegionHandle handle) {
      this.handle = handle;
    }

    FramedLink link() {
      return link;
    }

    void start(Slice slice) {
      slices++;
      slice.key = this;
      requireNonNull(remote).start(slice);
    }

    void onSliceEnded() {
      if (--slices == 0 && isRevoked && !isForgotten) {
        forget(this);
        output.signal(CallSignal.REVOKED, 0, handle.number());
      }
    }

    private void ask(Transfer transfer) {
      try {
        isAsking =
            new RegionCall(this::onReply, _ -> onAnswer(new byte[0]))
                .trySend(transfer, null, requests, outbox, worker.nowNanos());
      } catch (IOException refused) {
        return; // The request for the first slice fails in the same way, and that is reported.
      }
      if (isAsking) {
        keys.put(handle.number(), this);
      }
    }

    private void onReply(MessageDescriptor reply) {
      int length = reply.front.length();
      byte[] key = new byte[length <= DirectAccess.MAX_KEY_BYTES ? length : 0];
      if (key.length > 0) {
        reply.front.copyTo(ByteBuffer.wrap(key), 0);
      }
      onAnswer(key);
    }

    private void onAnswer(byte[] key) {
      isAsking = false;
      retryNanos = worker.nowNanos() + RETRY_NANOS;
      remote = key.length == 0 || isForgotten ? null : access.open(key, handle.length());
      onAnswered.run();
    }
  }
}
