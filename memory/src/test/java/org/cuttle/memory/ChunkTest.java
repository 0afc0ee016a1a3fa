package org.cuttle.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class ChunkTest {
  private final Cluster cluster = Cluster.allocate(16, 1, HugePages.OFF);
  private final Chunk chunk = cluster.takeChunk();

  @Test
  void readsWhatWasWrittenAndNoMore() {
    chunk.writeLong(7).write(new byte[] {1, 2, 3});
    byte[] bytes = new byte[3];
    assertThat(chunk.readLong()).isEqualTo(7);
    assertThat(chunk.readable().byteSize()).isEqualTo(3);
    chunk.read(bytes);
    assertThat(bytes).containsExactly(1, 2, 3);
    assertThatThrownBy(chunk::readLong).isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> chunk.writeLong(1)).isInstanceOf(IndexOutOfBoundsException.class);
  }

  @Test
  void sharersHaveTheirOwnPositionsAndCannotWrite() {
    Chunk other = chunk.writeLong(7).retain();
    assertThat(chunk.readLong()).isEqualTo(7);
    assertThat(other.readPosition()).isZero();
    assertThatThrownBy(() -> chunk.writeLong(1)).hasMessageContaining("read-only");
    assertThatThrownBy(other::writable).hasMessageContaining("read-only");
  }

  @Test
  void theLastCloseOnAnyThreadFreesIt() {
    Chunk other = chunk.retain();
    chunk.close();
    assertThatThrownBy(chunk::close).hasMessageContaining("closed already");
    assertThat(cluster.available()).isZero();
    CompletableFuture.runAsync(other::close).join();
    assertThat(cluster.available()).isEqualTo(1);
  }

  @Test
  void aClosedChunkCannotTouchItsNextOwner() {
    chunk.close();
    Chunk next = cluster.takeChunk().writeLong(1);
    assertThatThrownBy(() -> chunk.writeLong(2)).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(chunk::close).isInstanceOf(IllegalStateException.class);
    assertThat(next.readLong()).isEqualTo(1);
  }
}
