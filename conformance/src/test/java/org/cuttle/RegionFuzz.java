package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.cuttle.PublishedRegion.Access;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;

/**
 * The victim's side of the fuzz target for regions. Whatever the rogue says, nothing may change
 * outside the victim's region and its batches, or inside the region once it has been revoked.
 */
final class RegionFuzz {
  private static final int BYTES = 4096;

  /** It holds a guard, the region, a guard, the batches' memory, and a guard. */
  private static final MemorySegment MEMORY = Arena.ofAuto().allocate(5 * BYTES);

  private static final MemorySegment ZEROES = Arena.ofAuto().allocate(BYTES);
  private static final RegionHandle ROGUES = new RegionHandle(1, 1, 1, BYTES, Access.READ_WRITE);

  interface Sender {
    void send(int type, byte[] front, byte[] data);
  }

  private final Messenger victim;
  private final Script script;
  private final RegisteredMemory registered;
  private final PublishedRegion region;
  private final List<CompletableFuture<Void>> batches = new ArrayList<>();
  private CompletableFuture<Void> revocation;
  private boolean isFenced;

  RegionFuzz(Messenger victim, Script script) {
    this.victim = victim;
    this.script = script;
    this.registered = victim.register(MEMORY.fill((byte) 0));
    Access access = List.of(Access.values()).get(script.next() % 3);
    this.region = registered.publish(victim.connections().getFirst(), BYTES, BYTES, access);
    this.isFenced = access == Access.READ;
  }

  /** Sends a request that is mostly sound, with its id in front. */
  void request(long id, Sender rogue) {
    int type = script.next() % 5;
    int pieces = script.next() % 4;
    ByteBuffer front =
        ByteBuffer.allocate(200).order(LITTLE_ENDIAN).putLong(id).put(region.handle().toArray());
    long bytes = 0;
    for (int i = 0; i < pieces; i++) {
      int length = script.next() % 4 == 3 ? (int) script.edgy() : script.next();
      front.putLong(script.next() % 4 == 3 ? script.edgy() : 16L * script.next()).putInt(length);
      bytes += length;
    }
    byte[] encoded =
        Arrays.copyOf(
            front.array(), front.position() - (script.next() % 8 == 7 ? script.next() % 40 : 0));
    encoded[script.next() % encoded.length] ^= (byte) (script.next() % 4 == 3 ? script.next() : 0);
    byte[] data =
        new byte
            [script.next() % 8 == 7 ? script.next() : type == 3 ? Math.clamp(bytes, 0, 5000) : 0];
    Arrays.fill(data, (byte) 1);
    rogue.send(type, encoded, data);
  }

  /** Returns the front of an answer to one of the victim's first requests. It may hold a key. */
  byte[] answer() {
    byte[] key = script.take(script.next() % 4);
    return ByteBuffer.allocate(Long.BYTES + key.length)
        .order(LITTLE_ENDIAN)
        .putLong(script.next() % 8)
        .put(key)
        .array();
  }

  /** Returns the number of either end's region. */
  long number() {
    return script.next() % 2 == 0 ? region.handle().number() : ROGUES.number();
  }

  void submit() {
    Batch batch = registered.newBatch().add(0, 3 * BYTES, 16 * (script.next() % 4));
    for (Connection each : victim.connections()) {
      Duration timeout = Duration.ofSeconds(1);
      batches.add(
          switch (script.next() % 3) {
            case 0 -> each.get(ROGUES, batch, timeout);
            case 1 -> each.put(ROGUES, batch, timeout);
            default -> each.put(ROGUES, batch, timeout, new Envelope(0));
          });
    }
  }

  void revokeOrCancel() {
    if (batches.isEmpty() || script.next() % 2 == 0) {
      revocation = region.revoke();
    } else {
      batches.getLast().completeExceptionally(new CancellationException());
    }
  }

  void check() {
    if (!isFenced && revocation != null && revocation.isDone()) {
      MEMORY.asSlice(BYTES, BYTES).fill((byte) 0);
      isFenced = true;
    }
    for (int part : isFenced ? new int[] {0, 1, 2, 4} : new int[] {0, 2, 4}) {
      Fuzz.check(
          MEMORY.asSlice(part * (long) BYTES, BYTES).mismatch(ZEROES) < 0,
          "a byte has landed where none may");
    }
  }

  /** Call it once the victim's connections have ended. */
  void finish() {
    Fuzz.check(region.revoke().isDone(), "a region outlives its session");
    Fuzz.check(
        batches.stream().allMatch(CompletableFuture::isDone), "a batch outlives its session");
    registered.close();
  }

  /** A link's keys, which move nothing. The first byte of a key says how its slices end. */
  static final class Keys implements DirectAccess {
    private final List<Runnable> open = new ArrayList<>();
    private boolean isClosed;

    @Override
    public Grant grant(
        BulkRegion memory,
        long offset,
        long length,
        boolean reads,
        boolean writes,
        Runnable onShut) {
      open.add(onShut);
      return new Grant() {
        @Override
        public byte[] key() {
          return new byte[] {1};
        }

        @Override
        public void shut() {
          Fuzz.check(open.remove(onShut), "a key is shut twice");
          onShut.run();
        }
      };
    }

    @Override
    public Remote open(byte[] key, long length) {
      return new Remote() {
        @Override
        public void start(Slice slice) {
          if ((key[0] & 3) == 3 && !isClosed) {
            open.add(() -> slice.onEnded(Outcome.FAILED)); // The device never finishes it.
          } else {
            slice.onEnded(List.of(Outcome.values()).get(Math.min(key[0] & 3, 2)));
          }
        }

        @Override
        public void close() {}
      };
    }

    void close() {
      isClosed = true;
      while (!open.isEmpty()) {
        open.removeLast().run();
      }
    }
  }
}
