package org.cuttle.shm.link;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.shm.ring.RingLayout;
import org.cuttle.shm.ring.RingReader;
import org.cuttle.shm.ring.RingWriter;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.DirectAccess.Outcome;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MappedAccessTest {
  private static final int LENGTH = 10_000;

  @TempDir Path directory;
  private final ByteBuffer up = ByteBuffer.allocateDirect(RingLayout.HEADER_BYTES);
  private final ByteBuffer down = ByteBuffer.allocateDirect(RingLayout.HEADER_BYTES);
  private final MappedAccess owner = new MappedAccess(new RingReader(up), new RingWriter(down));
  private final MappedAccess peer = new MappedAccess(new RingReader(down), new RingWriter(up));
  private final BulkRegion local = new BulkRegion(Arena.ofAuto().allocate(LENGTH));
  private final AtomicInteger shut = new AtomicInteger();
  private BulkRegion memory;
  private byte[] key;

  @BeforeEach
  void grant() throws IOException {
    memory = MemoryFile.allocate(ShmDirectory.open(directory), 3 * LENGTH);
    memory.memory().asSlice(LENGTH, LENGTH).fill((byte) 7);
    key = owner.grant(memory, LENGTH, LENGTH, true, true, shut::incrementAndGet).key();
  }

  @AfterEach
  void release() {
    memory.release();
  }

  @Test
  void aCopyThatEndsAfterTheOwnerHasClosedTheLinkFails() {
    DirectAccess.Remote remote = peer.open(key, LENGTH);
    assertThat(get(remote)).isEqualTo(Outcome.MOVED);
    assertThat(local.memory().toArray(JAVA_BYTE)).containsOnly(7);
    assertThat(directory).isEmptyDirectory();

    owner.close();

    assertThat(shut).hasValue(1);
    assertThat(get(remote)).isEqualTo(Outcome.FAILED);
    remote.close();
  }

  @Test
  void aFileThatIsTruncatedUnderTheMappingFailsTheSlice() throws IOException {
    DirectAccess.Remote remote = peer.open(key, LENGTH);
    Path file = Path.of("/proc/self/fd/" + MemoryFile.of(memory).descriptor());
    FileChannel.open(file, StandardOpenOption.WRITE, StandardOpenOption.TRUNCATE_EXISTING).close();

    assertThat(get(remote)).isEqualTo(Outcome.FAILED);
    remote.close();
  }

  @Test
  void aKeyThatNamesAnythingElseIsDeclined() {
    // These bytes are in the process, the descriptor, the file's id and the offset.
    for (int at : new int[] {3, 4, 8, 23, 27, 31}) {
      byte[] other = key.clone();
      other[at] ^= (byte) 0x81;
      assertThat(peer.open(other, LENGTH)).as("byte %d", at).isNull();
    }
    assertThat(peer.open(key, 2 * LENGTH + 1)).isNull();
    assertThat(owner.grant(local, 0, LENGTH, true, true, () -> {})).isNull();
    assertThat(owner.grant(memory, 0, LENGTH, false, true, () -> {})).isNull();
  }

  private Outcome get(DirectAccess.Remote remote) {
    Outcome[] ended = new Outcome[1];
    remote.start(
        new DirectAccess.Slice() {
          @Override
          public boolean isPut() {
            return false;
          }

          @Override
          public BulkRegion memory() {
            return local;
          }

          @Override
          public int pieces() {
            return 1;
          }

          @Override
          public long regionOffset(int piece) {
            return 0;
          }

          @Override
          public long localOffset(int piece) {
            return 0;
          }

          @Override
          public int length(int piece) {
            return LENGTH;
          }

          @Override
          public void onEnded(Outcome outcome) {
            ended[0] = outcome;
          }
        });
    return ended[0];
  }
}
