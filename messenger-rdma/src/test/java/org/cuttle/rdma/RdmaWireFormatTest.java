package org.cuttle.rdma;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.rdma.wire.ImmediateData;
import org.cuttle.rdma.wire.RendezvousMessage;
import org.junit.jupiter.api.Test;

/** What the transport adds to the wire, byte for byte as the manual gives it. */
class RdmaWireFormatTest {
  @Test
  void anOfferAndARefusal() throws Exception {
    ConnectParameters offer =
        new ConnectParameters(
            -1, 5, 16384, 8, ConnectParameters.NOTICES | ConnectParameters.MEMORY_WINDOWS);
    ByteBuffer recorded = bytes("c043544c ffffffff 05000000 00400000 08000000 03000000");
    assertThat(offer.encode()).isEqualTo(recorded);
    assertThat(ConnectParameters.decode(recorded)).isEqualTo(offer);
    assertThat(ConnectParameters.encodeRefusal("no")).isEqualTo(bytes("c043544e 6e6f"));
  }

  @Test
  void aNotice() throws Exception {
    ByteBuffer recorded = bytes("04000000 00001000 0010000000000000 2a000000 07000000 05000080");
    ByteBuffer written = ByteBuffer.allocate(RendezvousMessage.BYTES).order(LITTLE_ENDIAN);
    RendezvousMessage.write(
        written, 0, RendezvousMessage.GRANT, 7, 1 << 20, 4096, 42, ImmediateData.NOTICE | 5);
    assertThat(written).isEqualTo(recorded);
    assertThat(new RendezvousMessage().read(recorded, 0, 28))
        .extracting("kind", "length", "address", "key", "id")
        .containsExactly(4, 1 << 20, 4096L, 42, 7);
    assertThat(RendezvousMessage.immediate(recorded, 0)).isEqualTo(ImmediateData.NOTICE | 5);
    assertThat(
            List.of(
                RendezvousMessage.OFFER,
                RendezvousMessage.ASK,
                RendezvousMessage.WRITTEN,
                RendezvousMessage.GRANT,
                RendezvousMessage.DECLINE,
                RendezvousMessage.DONE,
                RendezvousMessage.DATA))
        .containsExactly(1, 2, 3, 4, 5, 6, 7);
  }

  @Test
  void aStamp() {
    assertThat(ImmediateData.ofCount(3) | 5).isEqualTo(0xC005);
    assertThat(List.of(ImmediateData.slot(-1), ImmediateData.count(-1)))
        .containsExactly(0x3FFF, 0xFFF);
    assertThat(
            Stream.of(
                    ImmediateData.CONTROL,
                    ImmediateData.CONTROL_BACK,
                    ImmediateData.WANTS_MORE,
                    ImmediateData.RECALL,
                    ImmediateData.RETURN,
                    ImmediateData.NOTICE)
                .map(Integer::numberOfTrailingZeros))
        .containsExactly(26, 27, 28, 29, 30, 31);
  }

  private static ByteBuffer bytes(String hex) {
    return ByteBuffer.wrap(HexFormat.of().parseHex(hex.replace(" ", ""))).order(LITTLE_ENDIAN);
  }
}
