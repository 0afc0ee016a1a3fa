package org.cuttle.bench.regions;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.PublishedRegion;
import org.cuttle.RegisteredMemory;
import org.cuttle.bench.harness.Dialogue;
import org.cuttle.metrics.Counter;
import org.jspecify.annotations.Nullable;

/**
 * The process that has the blocks. It publishes them as a region, and also serves them by ordinary
 * requests, one block for each request.
 */
public final class RegionOwner implements Dispatcher {
  /** The type of a request for the region's handle. Any other type is the number of a block. */
  static final int PUBLISH = -1;

  private final int blockBytes;
  private final Envelope reply = new Envelope(0);
  private final AtomicLong handlerCalls = new AtomicLong();
  private volatile @Nullable RegisteredMemory pool;
  private volatile @Nullable DataBuffer blocks;

  private RegionOwner(int blockBytes) {
    this.blockBytes = blockBytes;
  }

  /** Takes the address to listen on, the size of a block, and the number of blocks. */
  public static void main(String[] args) throws IOException {
    RegionOwner owner = new RegionOwner(Integer.parseInt(args[1]));
    Messenger messenger = RegionClient.builder("owner").bind(args[0]).dispatcher(owner).start();
    int bytes = owner.blockBytes * Integer.parseInt(args[2]);
    RegisteredMemory pool = messenger.allocateRegistered(bytes);
    for (int at = 0; at < bytes; at += owner.blockBytes) {
      pool.asSegment()
          .asSlice(at)
          .copyFrom(MemorySegment.ofArray(contents(at / owner.blockBytes, owner.blockBytes)));
    }
    owner.blocks = pool.slice(0, bytes, () -> {});
    owner.pool = pool;
    Dialogue.answerAll(
        words ->
            words.getFirst().equals("address")
                ? messenger.address()
                : Dialogue.line(
                    requireNonNull(messenger.counters().get(Counter.WORK_REQUESTS)),
                    owner.handlerCalls));
  }

  static byte[] contents(int block, int blockBytes) {
    byte[] bytes = new byte[blockBytes];
    new SplittableRandom(block).nextBytes(bytes);
    return bytes;
  }

  @Override
  public void onMessage(Connection connection, Message request) {
    handlerCalls.setRelease(handlerCalls.getPlain() + 1);
    if (request.type() == PUBLISH) {
      PublishedRegion region =
          requireNonNull(pool).publish(connection, PublishedRegion.Access.READ);
      request.reply(new Envelope(0).front(region.handle().toArray()));
    } else {
      request.reply(
          reply
              .type(request.type())
              .share(requireNonNull(blocks), request.type() * blockBytes, blockBytes));
    }
  }
}
