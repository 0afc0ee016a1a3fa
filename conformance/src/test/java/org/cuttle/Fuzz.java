package org.cuttle;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.Consumer;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.FrameReader;
import org.cuttle.internal.frame.FrameSink;
import org.cuttle.internal.frame.Header;

/**
 * The fuzz targets. Each takes any bytes, and throws if Cuttle crashes, hangs, leaks or delivers
 * damage. scripts/fuzz drives them with Jazzer, and {@link FuzzCorpusTest} replays what it kept.
 */
public final class Fuzz {
  static final Map<String, Consumer<byte[]>> TARGETS =
      Map.of(
          "addresses",
          Fuzz::address,
          "frames",
          Fuzz::frames,
          "datagrams",
          DatagramFuzz::run,
          "handshake",
          RoguePeer::greet,
          "credentials",
          CredentialFuzz::run,
          "session",
          RoguePeer::misbehave,
          "calls",
          RoguePeer::call,
          "regions",
          RoguePeer::useRegions,
          "rdma",
          RdmaFuzz::run);

  private static final Internals.Pool POOL = new Internals.Pool();

  private Fuzz() {}

  public static void fuzzerTestOneInput(byte[] input) {
    TARGETS.get(System.getProperty("cuttle.fuzz")).accept(input);
  }

  private static void address(byte[] input) {
    Address address;
    try {
      address = Address.parse(new String(input, UTF_8));
    } catch (IllegalArgumentException refused) {
      check(
          refused.getMessage().chars().noneMatch(Character::isISOControl), "an error is not inert");
      return;
    }
    check(
        Address.parse(address.toString()).equals(address), "an address changes when it is written");
  }

  /**
   * Cuts a run of bytes anywhere. If the first byte is odd, its headers' checksums are made right
   * first.
   */
  private static void frames(byte[] input) {
    Script script = new Script(input);
    int mode = script.next();
    ByteBuffer bytes = ByteBuffer.wrap(script.rest()).order(LITTLE_ENDIAN);
    Checksum checksum = new Checksum();
    Header header = new Header();
    for (int at = 0, length;
        mode % 2 == 1 && at >= 0 && at <= bytes.capacity() - Header.BYTES;
        at += length) {
      header.read(bytes, at);
      length = Math.max(header.frameBytes(), Header.BYTES);
      if (header.kind == Header.BUNDLE) {
        int body = Math.min(header.frontLength, bytes.capacity() - at - Bundle.HEADER_BYTES);
        int sum = checksum.of(bytes, at + Bundle.HEADER_BYTES, body);
        Bundle.writeHeader(bytes, at, header.flags, body, sum);
        length = Bundle.HEADER_BYTES + body;
        continue;
      }
      if (header.dataLength >= 0
          && header.dataLength <= bytes.capacity() - at - Header.BYTES - header.frontLength) {
        header.frontChecksum = checksum.of(bytes, at + Header.BYTES, header.frontLength);
        header.dataChecksum =
            checksum.of(bytes, at + Header.BYTES + header.frontLength, header.dataLength);
      }
      header.write(bytes, at, checksum);
    }
    FrameReader reader =
        POOL.newReader(
            new FrameSink() {
              @Override
              public void admit(Header header) {}

              @Override
              public void onFrame(Header header, ByteBuffer frame, int frontAt) {
                check(
                    frontAt + header.frameBytes() - Header.BYTES <= frame.capacity(),
                    "a frame overruns its buffer");
              }

              @Override
              public void onBundle(int circuit, ByteBuffer frame, int at, int end)
                  throws IOException {
                check(end <= frame.capacity(), "a bundle overruns its buffer");
                check(
                    Bundle.dataBytes(frame, at, end) <= end - at, "a message overruns its bundle");
              }
            },
            checksum);
    try {
      for (int at = 0, step = 1 + mode / 2; at < bytes.capacity(); at += step) {
        reader.read(bytes, at, Math.min(step, bytes.capacity() - at));
        check(POOL.blocksInUse() <= 1 && POOL.mappedBytes() <= 2 << 20, "too much is parked");
      }
    } catch (IOException refused) {
      // That is what bad bytes should get.
    }
    reader.stop();
    check(POOL.blocksInUse() == 0, "a block has leaked");
  }

  static void check(boolean promise, String otherwise) {
    if (!promise) {
      throw new AssertionError(otherwise);
    }
  }
}
