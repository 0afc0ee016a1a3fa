package org.cuttle.rdma;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What the transport adds to the wire, as release 0.1.0 has it. These bytes must never change. */
class WireVersion1RdmaTest {
  @Test
  void anOfferAndARefusal() throws Exception {
    Offer offer = new Offer(-1, 5, 16384, 8, Offer.NOTICES | Offer.WINDOWS);
    ByteBuffer recorded = bytes("c043544c ffffffff 05000000 00400000 08000000 03000000");
    assertThat(offer.encode()).isEqualTo(recorded);
    assertThat(Offer.decode(recorded)).isEqualTo(offer);
    assertThat(Offer.encodeRefusal("no")).isEqualTo(bytes("c043544e 6e6f"));
  }

  @Test
  void aNotice() throws Exception {
    ByteBuffer recorded = bytes("04000000 00001000 0010000000000000 2a000000");
    ByteBuffer written = ByteBuffer.allocate(Notice.BYTES).order(LITTLE_ENDIAN);
    Notice.write(written, 0, Notice.GRANT, 1 << 20, 4096, 42);
    assertThat(written).isEqualTo(recorded);
    assertThat(new Notice().read(recorded, 0, 20))
        .extracting("kind", "length", "address", "key")
        .containsExactly(4, 1 << 20, 4096L, 42);
    assertThat(
            List.of(
                Notice.OFFER,
                Notice.ASK,
                Notice.WRITTEN,
                Notice.GRANT,
                Notice.DECLINE,
                Notice.DONE))
        .containsExactly(1, 2, 3, 4, 5, 6);
  }

  @Test
  void aStamp() {
    assertThat(Stamp.ofCount(3) | 5).isEqualTo(0xC005);
    assertThat(List.of(Stamp.slot(-1), Stamp.count(-1))).containsExactly(0x3FFF, 0xFFF);
    assertThat(
            Stream.of(
                    Stamp.CONTROL,
                    Stamp.CONTROL_BACK,
                    Stamp.WANTS_MORE,
                    Stamp.RECALL,
                    Stamp.RETURN,
                    Stamp.NOTICE)
                .map(Integer::numberOfTrailingZeros))
        .containsExactly(26, 27, 28, 29, 30, 31);
  }

  private static ByteBuffer bytes(String hex) {
    return ByteBuffer.wrap(HexFormat.of().parseHex(hex.replace(" ", ""))).order(LITTLE_ENDIAN);
  }
}
