package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * The layout of the header in front of a datagram's data. An instance writes the headers of one
 * flow of datagrams, from a template of the fields that never change, and only that flow's worker
 * may use it. The static methods read the headers of datagrams that have arrived.
 */
public final class DatagramHeader {
  public static final int BYTES = 36;

  private static final int MAGIC = 0x445443C0;
  private static final int CHECKSUM = 4;
  private static final int GROUP = 8;
  private static final int TYPE = 12;
  private static final int SENDER = 16;
  private static final int SEQUENCE = 24;
  private static final int INCARNATION = 32;
  private static final int FLAGS = 34;
  private static final int VERSION = 35;
  private static final int DIRECT = 1;

  public enum Verdict {
    SOUND,
    FOREIGN,
    CORRUPT
  }

  private final ByteBuffer template = ByteBuffer.allocate(BYTES).order(LITTLE_ENDIAN);

  public DatagramHeader(int group, long sender, boolean direct) {
    template
        .putInt(0, MAGIC)
        .putInt(GROUP, group)
        .putLong(SENDER, sender)
        .put(FLAGS, (byte) (direct ? DIRECT : 0))
        .put(VERSION, (byte) Greeting.VERSION);
  }

  /** Returns the number that tells one group's datagrams from any others that reach its members. */
  public static int groupNumber(String cluster, InetSocketAddress group) {
    CRC32C crc = new CRC32C();
    crc.update(group.getAddress().getAddress());
    crc.update(new byte[] {(byte) group.getPort(), (byte) (group.getPort() >> 8)});
    crc.update(cluster.getBytes(UTF_8));
    return (int) crc.getValue();
  }

  /**
   * Writes the header into the first {@link #BYTES} bytes of {@code out}. The data must already lie
   * behind them.
   */
  public void write(
      ByteBuffer out, int type, long sequence, int incarnation, int dataLength, Checksum checksum) {
    out.put(0, template, 0, BYTES)
        .putInt(TYPE, type)
        .putLong(SEQUENCE, sequence)
        .putShort(INCARNATION, (short) incarnation);
    out.putInt(CHECKSUM, checksum.of(out, GROUP, BYTES - GROUP + dataLength));
  }

  public static Verdict check(ByteBuffer in, int at, int length, int group, Checksum checksum) {
    if (length < BYTES || in.getInt(at) != MAGIC) {
      return Verdict.FOREIGN;
    }
    if (in.getInt(at + CHECKSUM) != checksum.of(in, at + GROUP, length - GROUP)) {
      return Verdict.CORRUPT;
    }
    return in.getInt(at + GROUP) == group && in.get(at + VERSION) == Greeting.VERSION
        ? Verdict.SOUND
        : Verdict.FOREIGN;
  }

  public static int type(ByteBuffer in, int at) {
    return in.getInt(at + TYPE);
  }

  public static long sender(ByteBuffer in, int at) {
    return in.getLong(at + SENDER);
  }

  public static long sequence(ByteBuffer in, int at) {
    return in.getLong(at + SEQUENCE);
  }

  public static int incarnation(ByteBuffer in, int at) {
    return in.getChar(at + INCARNATION);
  }

  public static boolean isDirect(ByteBuffer in, int at) {
    return (in.get(at + FLAGS) & DIRECT) != 0;
  }
}
