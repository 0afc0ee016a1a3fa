package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.cuttle.PublishedRegion.Access;

/**
 * The regions that one node of a {@link Simulation} publishes, and the batches that it submits. As
 * soon as a batch has ended or a region has been revoked, the memory is filled with a mark. A mark
 * that is later found changed shows a byte that has landed late.
 */
final class SimulatedRegions {
  /** A region is two halves of this size. The peer gets from the first, and puts to the second. */
  private static final int HALF = 600_000;

  private static final int SLOTS = 2;
  private static final Duration NEVER = Duration.ofDays(1);
  private static final MemorySegment MARK =
      MemorySegment.ofArray(new byte[2 * HALF]).fill((byte) 0x5A);
  private static final MemorySegment NOISE = MemorySegment.ofArray(Rig.payload(0, HALF + 4099));

  /** The memory of nodes that have ended, which later nodes use again. */
  private static final List<MemorySegment> SPARE = new ArrayList<>();

  /** One publication of a slot of the owner's memory. */
  static final class Region {
    MemorySegment bytes;
    int seed;
    int owner;
    Connection connection;
    PublishedRegion published;
    CompletableFuture<Void> revocation;
    boolean isRevoked;

    /** Whether a put may be writing to it. One that has failed may still do so. */
    boolean isBeingWritten;
  }

  private static final class Submission {
    Region region;
    Connection connection;
    MemorySegment local;
    boolean isPut;
    int seed;

    /** Each is an offset in the half, an offset in the local memory, and a length. */
    final List<int[]> ranges = new ArrayList<>();

    Ledger.Entry message;
    CompletableFuture<Void> future;
    boolean mayFail;
    boolean mustFail;
    Throwable failure;

    @Override
    public String toString() {
      return "%s of %d ranges, on %s with %s"
          .formatted(isPut ? "put" : "get", ranges.size(), connection, region.published);
    }
  }

  final Region[] regions = new Region[SLOTS];
  private final Simulation world;
  private final Ledger ledger;
  private final SplittableRandom random;
  private final int port;
  private final MemorySegment memory;
  private final RegisteredMemory registered;
  private final Submission[] submissions = new Submission[SLOTS];
  private final List<Submission> failed = new ArrayList<>();

  SimulatedRegions(Simulation world, Messenger messenger, int port) {
    this.world = world;
    this.ledger = world.ledger;
    this.random = world.random;
    this.port = port;
    this.memory =
        SPARE.isEmpty()
            ? MemorySegment.ofBuffer(ByteBuffer.allocateDirect(3 * SLOTS * HALF))
            : SPARE.removeLast();
    this.registered = messenger.register(memory.fill((byte) 0x5A));
  }

  /** Publishes, revokes, submits or cancels. */
  void act(List<Connection> connections, SimulatedRegions other) {
    int slot = random.nextInt(SLOTS);
    Region theirs = other.regions[random.nextInt(SLOTS)];
    if (regions[slot] == null && !connections.isEmpty()) {
      publish(slot, world.pick(connections));
    } else if (regions[slot] != null && random.nextInt(12) == 0) {
      regions[slot].isRevoked = true;
      regions[slot].revocation = regions[slot].published.revoke();
    } else if (submissions[slot] != null && random.nextInt(8) == 0) {
      submissions[slot].mayFail = true;
      submissions[slot].future.completeExceptionally(new CancellationException());
    } else if (submissions[slot] == null && theirs != null) {
      List<Connection> toOwner =
          connections.stream()
              .filter(each -> Ledger.ends(port, each).equals(Ledger.ends(port, theirs.owner)))
              .toList();
      if (!toOwner.isEmpty()) {
        submit(slot, theirs, world.pick(toOwner));
      }
    }
  }

  /** Checks and marks the memory of whatever has just ended. */
  void poll() {
    for (int slot = 0; slot < SLOTS; slot++) {
      Region region = regions[slot];
      if (region != null && region.revocation != null && hasEnded(region.revocation)) {
        region.bytes.fill((byte) 0x5A);
        regions[slot] = null;
        ledger.revocations++;
      }
      Submission submission = submissions[slot];
      if (submission != null && hasEnded(submission.future)) {
        onEnded(submission);
        submissions[slot] = null;
      }
    }
  }

  /** The owner has the message that ends a batch. */
  void checkLanded(Ledger.Entry message) {
    for (Submission each : submissions) {
      if (each != null && each.message == message && !hasEnded(each.future)) {
        ledger.require(hasLanded(each), "its message came before its bytes", each);
      }
    }
  }

  boolean isSettled() {
    return Stream.of(submissions).allMatch(Objects::isNull)
        && Stream.of(regions).allMatch(each -> each == null || each.revocation == null);
  }

  @Override
  public String toString() {
    return Stream.of(submissions).filter(Objects::nonNull).toList().toString();
  }

  /** Call it once every node has stopped. */
  void checkAndFree() {
    Stream.of(regions)
        .filter(Objects::nonNull)
        .forEach(each -> each.revocation = each.published.revoke());
    poll();
    assertThat(isSettled()).as("whether all has ended: %s", this).isTrue();
    for (int at = 0; at < memory.byteSize(); at += HALF) {
      checkMark(memory.asSlice(at, HALF));
    }
    for (Submission each : failed) {
      boolean isOwed =
          ledger.isOwed(port, each.connection)
              && ledger.isOwed(each.region.owner, each.region.connection);
      ledger.require(!isOwed, "failed, for " + each.failure, each);
    }
    registered.close();
    SPARE.add(memory);
  }

  private void publish(int slot, Connection connection) {
    Region region = new Region();
    long offset = 2L * slot * HALF;
    region.bytes = memory.asSlice(offset, 2 * HALF);
    checkMark(region.bytes);
    region.seed = random.nextInt(4099);
    region.bytes.copyFrom(NOISE.asSlice(region.seed, HALF));
    region.owner = port;
    region.connection = connection;
    region.isRevoked = !connection.isOpen();
    region.published = registered.publish(connection, offset, 2 * HALF, Access.READ_WRITE);
    regions[slot] = region;
  }

  private void submit(int slot, Region region, Connection connection) {
    Submission submission = new Submission();
    long base = (2L * SLOTS + slot) * HALF;
    submission.region = region;
    submission.connection = connection;
    submission.local = memory.asSlice(base, HALF);
    checkMark(submission.local);
    submission.isPut = !region.isBeingWritten && region.revocation == null && random.nextBoolean();
    submission.seed = submission.isPut ? random.nextInt(4099) : region.seed;
    submission.mustFail =
        !Ledger.ends(region.owner, region.connection).equals(Ledger.ends(port, region.owner));
    if (submission.isPut) {
      checkMark(region.bytes.asSlice(HALF));
      region.isBeingWritten = true;
    }
    Batch batch = chooseRanges(submission, base);
    boolean isBrief = random.nextInt(6) == 0;
    Duration timeout =
        isBrief ? Duration.ofNanos(random.nextLong(1L << random.nextInt(16, 32))) : NEVER;
    // A peer that has never had a link on the region's own connection is not known to be its peer.
    submission.mayFail = isBrief || submission.mustFail || region.connection.peer().isEmpty();
    RegionHandle handle = region.published.handle();
    try {
      if (random.nextInt(3) == 0) {
        submission.message = ledger.draft(random.nextInt(3000), port, connection, Priority.NORMAL);
        submission.message.mayExpire = true;
        submission.message.endsBatchOf = this;
        Envelope last = SimulatedNode.envelopeOf(submission.message);
        submission.future =
            submission.isPut
                ? connection.put(handle, batch, timeout, last)
                : connection.get(handle, batch, timeout, last);
        ledger.accept(submission.message);
      } else {
        submission.future =
            submission.isPut
                ? connection.put(handle, batch, timeout)
                : connection.get(handle, batch, timeout);
      }
      submissions[slot] = submission;
    } catch (ProcessFaults.Injected sendThrew) {
      submission.local.fill((byte) 0x5A);
    }
  }

  /** The ranges follow each other in the region, and lie in the opposite order locally. */
  private Batch chooseRanges(Submission submission, long base) {
    Batch batch = registered.newBatch();
    int total =
        1
            + (random.nextBoolean()
                ? world.messageSize()
                : random.nextInt(Math.min(HALF - 1, world.mostBytes())));
    int most = Math.max(1, total >> random.nextInt(8));
    boolean hasChecksums = random.nextInt(4) == 0;
    for (int at = 0, length; at < total; at += length) {
      length = Math.min(total - at, random.nextInt(most) + 1);
      int localAt = HALF - at - length;
      long regionAt = (long) at + (submission.isPut ? HALF : 0);
      MemorySegment expected = NOISE.asSlice(submission.seed + at, length);
      submission.ranges.add(new int[] {at, localAt, length});
      if (submission.isPut) {
        submission.local.asSlice(localAt).copyFrom(expected);
      }
      if (hasChecksums) {
        CRC32C crc = new CRC32C();
        crc.update(expected.asByteBuffer());
        batch.add(regionAt, base + localAt, length, (int) crc.getValue());
      } else {
        batch.add(regionAt, base + localAt, length);
      }
    }
    return batch;
  }

  private void onEnded(Submission ended) {
    ended.failure = ended.future.handle((_, cause) -> cause).join();
    Region region = ended.region;
    if (ended.failure == null) {
      ledger.require(!ended.mustFail, "another peer's handle has worked", ended);
      ledger.require(hasLanded(ended), "completed with the wrong bytes", ended);
      ledger.batches++;
      if (ended.isPut && !region.isRevoked) {
        region.bytes.asSlice(HALF).fill((byte) 0x5A);
        region.isBeingWritten = false;
      }
    } else if (!ended.mayFail
        && !region.isRevoked
        && !(ended.failure instanceof BackPressureException)) {
      failed.add(ended);
    }
    ledger.require(
        !(ended.failure instanceof BatchFailedException refused)
            || refused.reason() == BatchFailedException.Reason.INVALID_HANDLE,
        "failed, for " + ended.failure,
        ended);
    if (ended.message != null) {
      ledger.onFate(
          ended.message,
          ended.failure == null ? Fate.ACKNOWLEDGED : Fate.of(ended.failure),
          world.nowNanos);
    }
    ledger.note(ended.ranges.size(), ended.failure == null ? 1 : 0, world.nowNanos);
    ended.local.fill((byte) 0x5A);
  }

  private static boolean hasLanded(Submission submission) {
    if (submission.isPut && submission.region.isRevoked) {
      return true; // The owner may have marked its memory since.
    }
    return submission.ranges.stream()
        .allMatch(
            range -> {
              MemorySegment target =
                  submission.isPut
                      ? submission.region.bytes.asSlice(HALF + range[0], range[2])
                      : submission.local.asSlice(range[1], range[2]);
              return target.mismatch(NOISE.asSlice(submission.seed + range[0], range[2])) < 0;
            });
  }

  private void checkMark(MemorySegment bytes) {
    long changed = bytes.mismatch(MARK.asSlice(0, bytes.byteSize()));
    ledger.require(changed < 0, "a byte has landed late at node" + port, changed);
  }

  /** A wait of no time sees the end at once, where {@code isDone} would see it a pass later. */
  private static boolean hasEnded(CompletableFuture<Void> future) {
    try {
      future.get(0, TimeUnit.SECONDS);
    } catch (TimeoutException notYet) {
      return false;
    } catch (ExecutionException | CancellationException failed) {
      // It has ended all the same.
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
    return true;
  }
}
