package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.text.Text;

/**
 * The body of HELLO and of WELCOME: who is speaking, and on what terms.
 *
 * @param features what the speaker understands beyond release 0.1.0, a bit for each
 * @param instance random for each run of a messenger
 * @param flags in HELLO what is asked for, in WELCOME what was agreed
 * @param worker the hint with which to reach this session's worker
 * @param lane which of several sessions between the same two peers this is
 * @param address where the speaker listens, or empty
 * @param schemes the transports that it listens on, with commas between
 * @param devices the addresses of its devices, if it listens on several with one port
 */
public record Greeting(
    long features,
    long instance,
    Token token,
    int flags,
    int worker,
    int lane,
    int maxDataBytes,
    int maxFrontBytes,
    int silenceMillis,
    long applicationVersion,
    String cluster,
    String name,
    String type,
    String address,
    String schemes,
    List<String> devices) {
  /** That many addresses fit in a control frame beside the longest names. */
  public static final int MAX_DEVICES = 12;

  public static final int VERSION = 1;

  /**
   * Every peer takes this much data, and as much front, so such messages can be queued before its
   * limit is known.
   */
  public static final int MIN_MAX_DATA_BYTES = 1024;

  /** Flag: the session outlives its links. */
  public static final int LOSSLESS = 1;

  /** Flag: either end may dial, and two ends have one session between them. */
  public static final int SYMMETRIC = 2;

  /** Flag: the dialler has had this session up before, so it must not be started afresh. */
  public static final int RESUMING = 4;

  /** Feature: DEMAND and RECALL, with which a window can start small, grow, and be taken back. */
  public static final long ELASTIC_WINDOWS = 1;

  /** Feature: the greeting ends with a list of devices. It is set only if there are any. */
  private static final long LISTS_DEVICES = 2;

  /** Feature: STREAM and SIGNAL, and requests that open a stream or have a context. */
  public static final long CALLS = 4;

  /** All that this build understands. */
  public static final long FEATURES = ELASTIC_WINDOWS | CALLS;

  public boolean supports(long feature) {
    return (features & feature) != 0;
  }

  public boolean has(int flag) {
    return (flags & flag) != 0;
  }

  public Sizes sizes() {
    return new Sizes(maxFrontBytes, maxDataBytes);
  }

  public boolean listensOn(String scheme) {
    return ("," + schemes + ",").contains("," + scheme + ",");
  }

  public ByteBuffer encode() {
    ByteBuffer out = ByteBuffer.allocate(Header.MAX_CONTROL_BYTES).order(LITTLE_ENDIAN);
    out.putShort((short) VERSION)
        .putShort((short) VERSION)
        .putLong(devices.isEmpty() ? features & ~LISTS_DEVICES : features | LISTS_DEVICES);
    out.putLong(instance).putLong(token.high()).putLong(token.low());
    out.putInt(flags)
        .putInt(worker)
        .putInt(lane)
        .putInt(maxDataBytes)
        .putInt(maxFrontBytes)
        .putInt(silenceMillis);
    out.putLong(applicationVersion);
    for (String text : List.of(cluster, name, type, address, schemes)) {
      Text.write(out, text);
    }
    if (!devices.isEmpty()) {
      out.put((byte) devices.size());
      devices.forEach(device -> Text.write(out, device));
    }
    return out.flip();
  }

  /** Ignores unknown features and trailing bytes, which is how later releases add to it. */
  public static Greeting decode(ByteBuffer in) throws ProtocolException {
    try {
      int oldest = in.getChar();
      int newest = in.getChar();
      if (oldest > VERSION || newest < VERSION) {
        throw new ProtocolException(
            "the wire formats differ: versions %d to %d against %d"
                .formatted(oldest, newest, VERSION));
      }

      long features = in.getLong();
      Greeting greeting =
          new Greeting(
              features,
              in.getLong(),
              new Token(in.getLong(), in.getLong()),
              in.getInt(),
              in.getInt(),
              in.getInt(),
              in.getInt(),
              in.getInt(),
              in.getInt(),
              in.getLong(),
              Text.read(in),
              Text.read(in),
              Text.read(in),
              Text.read(in),
              Text.read(in),
              (features & LISTS_DEVICES) == 0 ? List.of() : readDevices(in));
      if (Math.min(greeting.maxDataBytes, greeting.maxFrontBytes) < MIN_MAX_DATA_BYTES
          || greeting.silenceMillis <= 0) {
        throw new ProtocolException("the greeting's limits are out of range");
      }
      return greeting;
    } catch (BufferUnderflowException e) {
      throw new ProtocolException("the greeting is cut short");
    }
  }

  private static List<String> readDevices(ByteBuffer in) throws ProtocolException {
    List<String> devices = new ArrayList<>();
    for (int left = in.hasRemaining() ? Math.min(in.get() & 0xFF, MAX_DEVICES) : 0;
        left > 0;
        left--) {
      devices.add(Text.read(in));
    }
    return devices;
  }
}
