package org.cuttle.internal.region;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.cuttle.PublishedRegion.Access;
import org.cuttle.internal.answer.CallOutput;
import org.cuttle.internal.frame.CallSignal;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.internal.worker.Timer;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * The keys to this end's regions that it has given to the peer on one link. Only the link's worker
 * may use it.
 *
 * <p>If the peer uses a key that has been shut, the device fails the whole link. So a revocation
 * first sends REVOKE, and shuts the key only when the peer answers that it has stopped using the
 * key. If that answer does not come in time, the link is closed, which shuts every key whatever the
 * peer does. The session then resumes on a new link.
 */
final class Grants extends ConnectionPart {
  /** How long a peer or a device has to let go of memory, before its link is closed. */
  static final long GRACE_NANOS = 1_000_000_000;

  /** The most keys that one link has. Further regions are served by the worker. */
  static final int MAX_KEYS = 1024;

  private static final byte[] NO_KEY = {};

  final FramedLink link;
  private final DirectAccess access;
  private final CallOutput output;

  /** The keys, by the numbers of their regions. */
  private final Map<Long, Key> keys = new HashMap<>();

  Grants(ConnectionStatus status, FramedLink link, DirectAccess access, CallOutput output) {
    super(status);
    this.link = link;
    this.access = access;
    this.output = output;
  }

  /** Returns whether a key to this region is worth waiting for. */
  boolean isPreparing(Publication region) {
    return access.prepare(region.memory);
  }

  /** Returns the key to a region, which is empty if there can be none. */
  byte[] keyTo(Publication region) {
    Key key = keys.get(region.handle().number());
    if (key == null && keys.size() < MAX_KEYS) {
      key = new Key(region);
      key.grant();
    }
    return key == null || key.grant == null ? NO_KEY : key.grant.key();
  }

  /** The peer has stopped using the key to the region with that number. */
  void onRevoked(long number) {
    Key key = keys.get(number);
    if (key != null && key.grant != null && key.deadline != null) {
      key.grant.shut();
    }
  }

  private final class Key implements Publication.Key {
    private final Publication region;

    /** Null until it has been granted, and again once it has been shut. */
    DirectAccess.@Nullable Grant grant;

    /** Null until REVOKE has been sent. */
    @Nullable Timer deadline;

    Key(Publication region) {
      this.region = region;
    }

    void grant() {
      if (!region.tryAddKey(this)) {
        return;
      }
      try {
        Access allowed = region.handle().access();
        grant =
            access.grant(
                region.memory,
                region.offset,
                region.handle().length(),
                allowed.reads(),
                allowed.writes(),
                this::onShut);
      } finally {
        if (grant == null) {
          region.removeKey(this);
        }
      }
      if (grant != null) {
        keys.put(region.handle().number(), this);
      }
    }

    @Override
    public void recall() {
      worker.post(this::sendRevoke);
    }

    private void sendRevoke() {
      if (grant != null) {
        deadline = worker.newTimer(this::closeLink);
        deadline.fireAt(worker.nowNanos() + GRACE_NANOS);
        output.signal(CallSignal.REVOKE, 0, region.handle().number());
      }
    }

    private void closeLink() {
      link.onFailure(new IOException("it did not give up its key to " + region + " in time"));
    }

    private void onShut() {
      grant = null;
      if (deadline != null) {
        deadline.cancel();
      }
      keys.remove(region.handle().number());
      region.removeKey(this);
    }
  }
}
