package org.cuttle.internal.region;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.cuttle.PublishedRegion.Access;
import org.cuttle.RegionHandle;
import org.cuttle.internal.answer.Replies;
import org.cuttle.internal.answer.ServedCall;
import org.cuttle.internal.buffer.Span;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.RegionRequest;
import org.cuttle.internal.link.FramedLink;
import org.cuttle.internal.send.Outbox;
import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.status.ConnectionPart;
import org.cuttle.internal.status.ConnectionStatus;
import org.cuttle.transport.DirectAccess;
import org.jspecify.annotations.Nullable;

/**
 * Answers one connection's requests about this messenger's regions. Only its worker may use it.
 *
 * <p>A get's bytes are copied out of the region, and a put's are copied in, before {@link #serve}
 * returns. So no queue refers to a region, a revocation need not wait for the peer, and an owner
 * that changes its memory cannot spoil a message's checksum.
 */
public final class RegionServer extends ConnectionPart {
  private final Publications publications;
  private final Replies replies;
  private final Outbox outbox;
  private final MessageDescriptor reply = new MessageDescriptor();
  private final Span.Source pieces = this::copyOut;

  /** The keys of the latest link on which the peer has asked for any. */
  private @Nullable Grants grants;

  // The request in hand: its front, and the region that it is about.
  private final ByteBuffer front =
      ByteBuffer.allocate(RegionHandle.BYTES + RegionRequest.MAX_PIECES * RegionRequest.PIECE_BYTES)
          .order(LITTLE_ENDIAN);
  private MemorySegment region = MemorySegment.NULL;

  public RegionServer(
      ConnectionStatus status, Publications publications, Replies replies, Outbox outbox) {
    super(status);
    this.publications = publications;
    this.replies = replies;
    this.outbox = outbox;
    reply.kind = Header.REPLY;
  }

  /** Returns whether a request asks for a key that its link is still getting ready. */
  public boolean mustWait(MessageDescriptor request, @Nullable FramedLink link) {
    Grants keys = request.type == RegionRequest.OPEN ? grantsOf(link) : null;
    RegionHandle handle = keys == null ? null : read(request);
    Publication found = handle == null ? null : publications.find(handle, status.node());
    return keys != null && found != null && keys.isPreparing(found);
  }

  /** Answers a request whose answer has room. {@code link} is null if it may have no keys. */
  public void serve(MessageDescriptor request, ServedCall call, @Nullable FramedLink link) {
    RegionHandle handle = read(request);
    Publication found = handle == null ? null : publications.find(handle, status.node());
    if (handle == null) {
      replies.fail(call, RegionRequest.MALFORMED, "the request is malformed");
    } else if (found == null || !found.tryEnter()) {
      replies.fail(
          call,
          RegionRequest.INVALID_HANDLE,
          handle.owner() == messenger.instance()
              ? "the region has been revoked, or was not published to this peer"
              : "the handle is from another messenger, or from before a restart");
    } else {
      try {
        region = found.bytes;
        if (request.type == RegionRequest.OPEN) {
          open(call, found, grantsOf(link));
        } else {
          move(request, call, handle.access());
        }
      } finally {
        region = MemorySegment.NULL;
        reply.clear();
        found.leave();
      }
    }
  }

  /** Takes a REVOKED. */
  public void onRevoked(long number) {
    if (grants != null) {
      grants.onRevoked(number);
    }
  }

  private @Nullable Grants grantsOf(@Nullable FramedLink link) {
    DirectAccess access = link == null ? null : link.directAccess();
    if (link == null || access == null) {
      return null;
    }
    if (grants == null || grants.link != link) {
      grants = new Grants(status, link, access, replies.output);
    }
    return grants;
  }

  /** Takes a request's front, and returns its handle, or null if the front is malformed. */
  private @Nullable RegionHandle read(MessageDescriptor request) {
    int length = request.front.length();
    if (length < RegionHandle.BYTES
        || length > front.capacity()
        || (length - RegionHandle.BYTES) % RegionRequest.PIECE_BYTES != 0) {
      return null;
    }
    request.front.copyTo(front.clear().limit(length), 0);
    byte[] handle = new byte[RegionHandle.BYTES];
    front.get(0, handle);
    try {
      return RegionHandle.of(handle);
    } catch (IllegalArgumentException notAHandle) {
      return null;
    }
  }

  private void open(ServedCall call, Publication found, @Nullable Grants keys) {
    if (keys != null) {
      byte[] key = keys.keyTo(found);
      reply.front.set(key, 0, key.length);
    }
    replies.replyAtOnce(call, reply);
  }

  private void move(MessageDescriptor request, ServedCall call, Access access) {
    boolean isPut = request.type == RegionRequest.PUT;
    long bytes = 0;
    boolean fits = true;
    for (int at = RegionHandle.BYTES; at < front.limit(); at += RegionRequest.PIECE_BYTES) {
      long offset = front.getLong(at);
      int length = front.getInt(at + Long.BYTES);
      fits &= offset >= 0 && length >= 0 && offset <= region.byteSize() - length;
      bytes += length;
    }
    if (!fits) {
      replies.fail(call, RegionRequest.OUT_OF_BOUNDS, "a range lies outside the region");
    } else if ((!isPut && request.type != RegionRequest.GET)
        || bytes > Math.min(RegionRequest.MAX_BYTES, outbox.maxDataBytes())
        || request.data.length() != (isPut ? bytes : 0)) {
      replies.fail(call, RegionRequest.MALFORMED, "the request is malformed");
    } else if (isPut ? !access.writes() : !access.reads()) {
      replies.fail(call, RegionRequest.NO_ACCESS, "the region is published for " + access);
    } else {
      if (isPut) {
        copyIn(request.data);
      } else {
        reply.data.set(pieces, (int) bytes);
      }
      replies.replyAtOnce(call, reply);
    }
  }

  private void copyIn(Span data) {
    MemorySegment source = MemorySegment.ofBuffer(data.buffer().duplicate().clear());
    long from = data.offset();
    for (int at = RegionHandle.BYTES; at < front.limit(); at += RegionRequest.PIECE_BYTES) {
      int length = front.getInt(at + Long.BYTES);
      MemorySegment.copy(source, from, region, front.getLong(at), length);
      from += length;
    }
    status.counters().onCopied(data.length());
  }

  private void copyOut(ByteBuffer buffer, int start, int bytes) {
    MemorySegment target = MemorySegment.ofBuffer(buffer);
    long to = start;
    for (int at = RegionHandle.BYTES; at < front.limit(); at += RegionRequest.PIECE_BYTES) {
      int length = front.getInt(at + Long.BYTES);
      MemorySegment.copy(region, front.getLong(at), target, to, length);
      to += length;
    }
    assert to == start + bytes;
  }
}
