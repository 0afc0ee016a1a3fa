package org.cuttle.examples.cache;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.zip.CRC32C;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.Payload;
import org.cuttle.PublishedRegion;
import org.cuttle.RegisteredMemory;
import org.cuttle.Replier;
import org.jspecify.annotations.Nullable;

/**
 * Publishes its pages as a region, to one client at a time. No handler moves a page: the handlers
 * only publish and revoke the region, and check what the client says that it has stored.
 */
public final class CacheServer implements Dispatcher {
  /** Asks for a region. The reply's front is its handle. */
  static final int LEASE = 1;

  /** Ends a put. Its data is the number (4) and the checksum (4) of each page. */
  static final int STORED = 2;

  /** Has the region revoked, and is answered when that has completed. */
  static final int REVOKE = 3;

  /** The reply's type is the number of pages that were found as STORED said. */
  static final int AUDIT = 4;

  private final int pageBytes;
  private final CompletableFuture<RegisteredMemory> pages = new CompletableFuture<>();
  private @Nullable PublishedRegion region;

  /** The checksum of all the pages at the last revocation, until they are published again. */
  private @Nullable Integer atRevocation;

  private int soundPages;
  private @Nullable String fault;

  private CacheServer(int pageBytes) {
    this.pageBytes = pageBytes;
  }

  public static Messenger start(MessengerBuilder builder, int pageCount, int pageBytes)
      throws IOException {
    CacheServer server = new CacheServer(pageBytes);
    Messenger messenger = builder.dispatcher(server).start();
    server.pages.complete(messenger.allocateRegistered((long) pageCount * pageBytes));
    return messenger;
  }

  @Override
  public synchronized void onMessage(Connection connection, Message message) {
    if (message.type() == STORED) {
      check(message.data());
    } else if (message.type() == REVOKE) {
      Replier later = message.replier();
      var _ = requireNonNull(region).revoke().thenRun(() -> onRevoked(later));
    } else {
      if (atRevocation != null && atRevocation != checksumOfAll()) {
        fault = "a byte has landed after the revocation";
      }
      if (fault != null) {
        message.fail(fault);
      } else if (message.type() == LEASE) {
        atRevocation = null;
        region = pages.join().publish(connection, PublishedRegion.Access.READ_WRITE);
        message.reply(new Envelope(0).front(region.handle().toArray()));
      } else {
        message.reply(new Envelope(soundPages));
      }
    }
  }

  static int checksum(MemorySegment memory, long offset, int length) {
    CRC32C crc = new CRC32C();
    crc.update(memory.asSlice(offset, length).asByteBuffer());
    return (int) crc.getValue();
  }

  private synchronized void onRevoked(Replier caller) {
    atRevocation = checksumOfAll();
    caller.reply(new Envelope(0));
  }

  private void check(Payload stored) {
    for (int at = 0; at < stored.length(); at += 2 * Integer.BYTES) {
      int page = stored.getInt(at);
      if (checksum(pages.join().asSegment(), (long) page * pageBytes, pageBytes)
          == stored.getInt(at + Integer.BYTES)) {
        soundPages++;
      } else {
        fault = "page " + page + " was not there when its message came";
      }
    }
  }

  private int checksumOfAll() {
    MemorySegment all = pages.join().asSegment();
    return checksum(all, 0, (int) all.byteSize());
  }
}
