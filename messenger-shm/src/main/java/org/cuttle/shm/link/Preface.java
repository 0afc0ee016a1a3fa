package org.cuttle.shm.link;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.UUID;

/**
 * The first bytes that a dialler sends on a link's Unix socket. The acceptor answers with {@link
 * #ACCEPTED}, or sends its reason for refusing as text and closes the socket. Every later byte is a
 * wake-up.
 *
 * @param id names the link's files
 * @param source the address that the dialler would have had on TCP
 */
record Preface(int workerHint, UUID id, InetAddress source) {
  static final int BYTES = 40;
  static final byte ACCEPTED = 0;

  /** "shm", and the layout's version. */
  private static final int MAGIC = 0x016D6873;

  private static final int IPV6_BYTES = 16;

  ByteBuffer encode() {
    ByteBuffer out =
        ByteBuffer.allocate(BYTES)
            .order(LITTLE_ENDIAN)
            .putInt(MAGIC)
            .putInt(workerHint)
            .putLong(id.getMostSignificantBits())
            .putLong(id.getLeastSignificantBits());
    if (source instanceof Inet4Address) {
      out.putLong(0).putInt(0xFFFF0000); // IPv6's form of an IPv4 address.
    }
    return out.put(source.getAddress()).flip();
  }

  static Preface decode(ByteBuffer in) throws IOException {
    if (in.order(LITTLE_ENDIAN).getInt() != MAGIC) {
      throw new ProtocolException("it does not speak Cuttle's protocol");
    }
    int workerHint = in.getInt();
    UUID id = new UUID(in.getLong(), in.getLong());
    byte[] address = new byte[IPV6_BYTES];
    in.get(address);
    return new Preface(workerHint, id, InetAddress.getByAddress(address));
  }
}
