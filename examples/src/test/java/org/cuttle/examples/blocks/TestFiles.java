package org.cuttle.examples.blocks;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.SplittableRandom;

/** Files to copy, and their digests. */
public final class TestFiles {
  private TestFiles() {}

  /** No two pages of it are alike. */
  public static Path random(Path file, long size) throws IOException {
    byte[] block = new byte[1 << 20];
    new SplittableRandom(size).nextBytes(block);
    try (OutputStream out = Files.newOutputStream(file)) {
      for (long at = 0; at < size; at += block.length) {
        for (int page = 0; page < block.length; page += 4096) {
          ByteBuffer.wrap(block).putLong(page, at + page);
        }
        out.write(block, 0, (int) Math.min(block.length, size - at));
      }
    }
    return file;
  }

  public static String sha256(Path file) throws IOException, NoSuchAlgorithmException {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    Files.copy(file, new DigestOutputStream(OutputStream.nullOutputStream(), digest));
    return HexFormat.of().formatHex(digest.digest());
  }
}
