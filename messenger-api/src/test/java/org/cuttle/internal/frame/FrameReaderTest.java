package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.buffer.Block;
import org.cuttle.internal.buffer.BlockPool;
import org.cuttle.internal.buffer.ClusterFactory;
import org.cuttle.memory.HugePages;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FrameReaderTest {
  private final BlockPool pool =
      new BlockPool(new ClusterFactory(HugePages.OFF, _ -> {}, _ -> {}), () -> {});
  private final List<String> frames = new ArrayList<>();

  private FrameReader newReader() {
    return newReader(null);
  }

  private FrameReader newReader(FragmentSink fragments) {
    FrameReader reader = new FrameReader(pool, new Checksum());
    reader.deliverTo(
        new FrameSink() {
          @Override
          public void admit(Header header) {}

          @Override
          public void onFrame(Header header, ByteBuffer bytes, int frontAt) {
            frames.add(
                UTF_8
                    .decode(bytes.slice(frontAt, header.frontLength + header.dataLength))
                    .toString());
          }

          @Override
          public void onBundle(int circuit, ByteBuffer bytes, int at, int end) {
            frames.add(UTF_8.decode(bytes.slice(at, end - at)).toString());
          }
        },
        fragments);
    return reader;
  }

  /** A text in brackets becomes the body of a bundle. */
  private static ByteBuffer frames(String... texts) {
    ByteBuffer out = ByteBuffer.allocate(1000).order(LITTLE_ENDIAN);
    Checksum checksum = new Checksum();
    int at = 0;
    for (String text : texts) {
      if (text.startsWith("[")) {
        int bodyAt = at + Bundle.HEADER_BYTES;
        out.put(bodyAt, text.getBytes(UTF_8));
        Bundle.writeHeader(out, at, 2, text.length(), checksum.of(out, bodyAt, text.length()));
        at = bodyAt + text.length();
        continue;
      }
      out.put(at + Header.BYTES, text.getBytes(UTF_8));
      Header header = new Header().reset(Header.MESSAGE, 2, 7);
      header.frontLength = text.length() / 2;
      header.dataLength = text.length() - header.frontLength;
      header.frontChecksum = checksum.of(out, at + Header.BYTES, header.frontLength);
      header.dataChecksum =
          checksum.of(out, at + Header.BYTES + header.frontLength, header.dataLength);
      header.write(out, at, checksum);
      at += header.frameBytes();
    }
    return out.slice(0, at).order(LITTLE_ENDIAN);
  }

  @Test
  void givesTheSameFramesWhereverTheBytesAreSplit() throws IOException {
    ByteBuffer bytes = frames("first", "", "[a bundle]", "and the last");
    for (int first = 0; first <= bytes.capacity(); first++) {
      for (int second = first; second <= bytes.capacity(); second++) {
        FrameReader reader = newReader();
        reader.read(bytes, 0, first);
        reader.read(bytes, first, second - first);
        reader.read(bytes, second, bytes.capacity() - second);
        assertThat(frames).containsExactly("first", "", "[a bundle]", "and the last");
        frames.clear();
      }
    }
    assertThat(pool.inUse()).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 5})
  void onlyTheDataOfABundleThatComesInPartsCountsAsCopied(int dataBytes) throws IOException {
    ByteBuffer message =
        ByteBuffer.allocate(Bundle.PREFIX_BYTES + 3 + dataBytes).order(LITTLE_ENDIAN);
    message.putShort(2, (short) 3).putInt(4, dataBytes);
    int frameBytes = Bundle.HEADER_BYTES + message.capacity();
    ByteBuffer bytes = ByteBuffer.allocate(frameBytes).order(LITTLE_ENDIAN);
    bytes.put(Bundle.HEADER_BYTES, message.array());
    int checksum = new Checksum().of(bytes, Bundle.HEADER_BYTES, message.capacity());
    Bundle.writeHeader(bytes, 0, 2, message.capacity(), checksum);
    for (int split = 1; split < frameBytes; split++) {
      CopyCounter counter = new CopyCounter();
      FrameReader reader = newReader(counter);
      reader.read(bytes, 0, split);
      reader.read(bytes, split, frameBytes - split);
      assertThat(counter.copied).isEqualTo(dataBytes);
    }
  }

  private static final class CopyCounter implements FragmentSink {
    int copied;

    @Override
    public void onCopied(int bytes) {
      copied += bytes;
    }

    @Override
    public ByteBuffer landing(Header fragment, int length) {
      throw new AssertionError();
    }

    @Override
    public Block landingBlock(Header fragment) {
      throw new AssertionError();
    }

    @Override
    public void onLanded(Header fragment, int length) {
      throw new AssertionError();
    }

    @Override
    public Gap reserve(Header fragment, int length) {
      throw new AssertionError();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"payload", "[a bundle's body]"})
  void catchesAFlipOfAnyBit(String payload) {
    for (int bit = 0; bit < frames(payload).capacity() * 8; bit++) {
      ByteBuffer bytes = frames(payload);
      bytes.put(bit / 8, (byte) (bytes.get(bit / 8) ^ (1 << (bit % 8))));
      assertThatThrownBy(() -> newReader().read(bytes, 0, bytes.capacity()))
          .isInstanceOf(CorruptFrameException.class);
    }
    assertThat(frames).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(ints = {Header.MAX_WHOLE_FRAME_BYTES, Integer.MAX_VALUE, -1})
  void refusesAHugeLengthBeforeTakingMemory(int length) {
    ByteBuffer bytes = frames("");
    Header header = new Header().reset(Header.MESSAGE, 2, 0);
    header.dataLength = length;
    header.write(bytes, 0, new Checksum());
    assertThatThrownBy(() -> newReader().read(bytes, 0, Header.BYTES))
        .isInstanceOf(ProtocolException.class);
    assertThat(pool.inUse()).isZero();
  }
}
