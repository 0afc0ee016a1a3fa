package org.cuttle.internal.frame;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.internal.text.Text;

/**
 * The body of the handshake frames HELLO, CHALLENGE and WELCOME. It says which messenger is
 * speaking, and what that messenger's limits and options are. Any thread may read it.
 *
 * @param instance a random number that identifies this run of the speaker's messenger
 * @param token the session's token. In a WELCOME that agrees to SYMMETRIC it is the acceptor's
 *     proof instead, and in CHALLENGE it is a nonce
 * @param flags in HELLO what is asked for, in WELCOME what was agreed
 * @param worker the hint with which to reach this session's worker
 * @param lane which of several sessions between the same two peers this is
 * @param key with SYMMETRIC, the public part of the speaker's {@link InstanceKey}, or else empty
 * @param address with SYMMETRIC, where the speaker can be dialled, or else empty
 * @param schemes the transports that the speaker listens on, with commas between
 * @param devices the addresses of the speaker's devices, if it listens on several devices with one
 *     port
 */
public record Greeting(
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
    String key,
    String address,
    String schemes,
    List<String> devices) {
  /** That many addresses fit in a control frame beside the longest names. */
  public static final int MAX_DEVICES = 12;

  /** The one wire format that this build speaks. A peer of any other is refused. */
  public static final int VERSION = 2;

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

  /** Flag, in CHALLENGE: the dialler must prove that it holds the shared secret. */
  public static final int WANTS_SECRET = 8;

  /** Flag, in CHALLENGE: the dialler is to send its token. */
  public static final int WANTS_TOKEN = 16;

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
    out.putShort((short) VERSION).putShort((short) VERSION);
    out.putLong(instance).putLong(token.high()).putLong(token.low());
    out.putInt(flags)
        .putInt(worker)
        .putInt(lane)
        .putInt(maxDataBytes)
        .putInt(maxFrontBytes)
        .putInt(silenceMillis);
    out.putLong(applicationVersion);
    for (String text : List.of(cluster, name, type, key, address, schemes)) {
      Text.write(out, text);
    }
    out.put((byte) devices.size());
    devices.forEach(device -> Text.write(out, device));
    return out.flip();
  }

  /**
   * Reads a greeting. Every release starts one with the oldest and the newest version that it
   * speaks, so that any two releases can say why they differ.
   */
  public static Greeting decode(ByteBuffer in) throws ProtocolException {
    try {
      int oldest = in.getChar();
      int newest = in.getChar();
      if (oldest > VERSION || newest < VERSION) {
        throw new ProtocolException(
            "the wire formats differ: a greeting of version %d reached a node of version %d. Upgrade all the nodes of a cluster together"
                .formatted(newest, VERSION));
      }
      Greeting greeting =
          new Greeting(
              in.getLong(),
              Token.read(in),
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
              Text.read(in),
              readDevices(in));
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
    for (int left = Math.min(in.get() & 0xFF, MAX_DEVICES); left > 0; left--) {
      devices.add(Text.read(in));
    }
    return devices;
  }
}
