package org.cuttle.internal.tls;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.UnrecoverableKeyException;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;

/**
 * The bytes of a file of keys or certificates, in PEM or any binary form.
 *
 * @param name what errors call it
 */
@SuppressWarnings("ArrayRecordComponent") // It is compared with isSameAs.
public record KeyFile(String name, byte[] bytes) {
  private static final int MAX_BYTES = 4 << 20;
  private static final Pattern BLOCK =
      Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END", Pattern.DOTALL);

  /** One block of PEM. */
  record Block(String label, String text) {
    byte[] decode() {
      return Base64.getMimeDecoder().decode(text);
    }
  }

  static KeyFile read(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      return new KeyFile(file.toString(), in.readNBytes(MAX_BYTES));
    } catch (IOException e) {
      throw new IOException(
          "Cannot read "
              + file
              + ": "
              + (e instanceof NoSuchFileException ? "there is no such file" : e.toString()),
          e);
    }
  }

  boolean isSameAs(KeyFile other) {
    return Arrays.equals(bytes, other.bytes);
  }

  /** Returns its PEM blocks, whatever stands between them. */
  List<Block> blocks() {
    return BLOCK
        .matcher(new String(bytes, StandardCharsets.ISO_8859_1))
        .results()
        .map(block -> new Block(block.group(1), block.group(2)))
        .toList();
  }

  /** Returns the password in it, which is its first line, as for openssl. */
  char[] password() {
    return new String(bytes, UTF_8)
        .replace("\uFEFF", "")
        .lines()
        .findFirst()
        .orElse("")
        .toCharArray();
  }

  /** Opens it as a PKCS #12 or JKS store. The JDK's class for the first reads both. */
  KeyStore asStore(char[] password) throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    try {
      store.load(new ByteArrayInputStream(bytes), password);
    } catch (IOException e) {
      throw new IOException(
          e.getCause() instanceof UnrecoverableKeyException
              ? wrongPassword(password)
              : name + " is not a PKCS #12 or JKS store",
          e);
    }
    return store;
  }

  String wrongPassword(char[] password) {
    return password.length == 0
        ? name + " needs a password. Put that in a file, and name the file in tlsPasswordFile."
        : "The password is not that of " + name;
  }

  @Override
  public String toString() {
    return name;
  }
}
