package org.cuttle.internal.tls;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.ProviderException;
import java.security.PublicKey;
import java.security.Signature;
import java.security.interfaces.RSAKey;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.stream.Stream;
import javax.crypto.EncryptedPrivateKeyInfo;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * Reads a private key from PEM, in the form of PKCS #8 (plain or encrypted), PKCS #1 or SEC1. The
 * JDK parses only PKCS #8, so a key in either of the other two forms is first wrapped as PKCS #8.
 * Immutable.
 */
final class PrivateKeys {
  private static final int SEQUENCE = 0x30;
  private static final int OCTET_STRING = 0x04;
  private static final byte[] VERSION_0 = {0x02, 0x01, 0x00};
  private static final int LONG_LENGTH = 0x80;

  private final byte[] encoded;

  /** Whether it lacks PKCS #8's wrapper, which names the algorithm. */
  private final boolean bare;

  private PrivateKeys(byte[] encoded, boolean bare) {
    this.encoded = encoded;
    this.bare = bare;
  }

  static PrivateKeys in(KeyFile file, char[] password) throws IOException {
    KeyFile.Block block =
        file.blocks().stream()
            .filter(each -> each.label().endsWith("PRIVATE KEY"))
            .findFirst()
            .orElseThrow(
                () ->
                    new IOException(
                        file
                            + " has no PEM private key in it. If it is a PKCS #12 or JKS store, name it in tlsKeyStore."));
    if (block.text().contains("Proc-Type") || block.label().startsWith("OPENSSH")) {
      throw new IOException(
          file
              + " is in a form that the JDK cannot read. Convert it: openssl pkcs8 -topk8 -in "
              + file);
    }
    try {
      return switch (block.label()) {
        case "ENCRYPTED PRIVATE KEY" ->
            new PrivateKeys(decrypt(file, block.decode(), password), false);
        case "PRIVATE KEY" -> new PrivateKeys(block.decode(), false);
        default -> new PrivateKeys(block.decode(), true);
      };
    } catch (IllegalArgumentException e) {
      throw new IOException(file + " has a damaged key", e);
    }
  }

  /** Returns the key if it is the private half of {@code wanted}. */
  @Nullable PrivateKey matching(PublicKey wanted) {
    try {
      byte[] pkcs8 =
          bare
              ? der(SEQUENCE, VERSION_0, algorithmOf(wanted), der(OCTET_STRING, encoded))
              : encoded;
      PrivateKey key =
          KeyFactory.getInstance(wanted.getAlgorithm())
              .generatePrivate(new PKCS8EncodedKeySpec(pkcs8));
      return arePair(key, wanted) ? key : null;
    } catch (GeneralSecurityException | ProviderException ofAnotherKind) {
      return null;
    }
  }

  static boolean arePair(PrivateKey key, PublicKey wanted) throws GeneralSecurityException {
    if (key instanceof RSAKey one && wanted instanceof RSAKey other) {
      return one.getModulus().equals(other.getModulus());
    }
    Signature proof =
        Signature.getInstance(
            wanted.getAlgorithm().equals("EC") ? "SHA256withECDSA" : wanted.getAlgorithm());
    proof.initSign(key);
    byte[] signed = proof.sign();
    proof.initVerify(wanted);
    return proof.verify(signed);
  }

  private static byte[] decrypt(KeyFile file, byte[] encrypted, char[] password)
      throws IOException {
    EncryptedPrivateKeyInfo info;
    SecretKeyFactory factory;
    try {
      info = new EncryptedPrivateKeyInfo(encrypted);
      factory = SecretKeyFactory.getInstance(info.getAlgName());
    } catch (IOException | GeneralSecurityException e) {
      throw new IOException(
          file
              + " is encrypted in a way that the JDK cannot read. Convert it: openssl pkcs8 -topk8 -v2 aes256 -in "
              + file,
          e);
    }
    try {
      return info.getKeySpec(factory.generateSecret(new PBEKeySpec(password))).getEncoded();
    } catch (GeneralSecurityException e) {
      throw new IOException(file.wrongPassword(password), e);
    }
  }

  /**
   * A public key's encoding is a sequence whose first item names the algorithm and its curve, just
   * as PKCS #8 does.
   */
  private static byte[] algorithmOf(PublicKey key) {
    byte[] info = key.getEncoded();
    int start = 2 + ((info[1] & LONG_LENGTH) == 0 ? 0 : info[1] & (LONG_LENGTH - 1));
    return Arrays.copyOfRange(info, start, start + 2 + Byte.toUnsignedInt(info[start + 1]));
  }

  private static byte[] der(int tag, byte[]... items) {
    int length = Stream.of(items).mapToInt(item -> item.length).sum();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(tag);
    int lengthBytes =
        length < LONG_LENGTH
            ? 1
            : Math.ceilDiv(Integer.SIZE - Integer.numberOfLeadingZeros(length), Byte.SIZE);
    if (length >= LONG_LENGTH) {
      out.write(LONG_LENGTH | lengthBytes);
    }
    for (int i = lengthBytes - 1; i >= 0; i--) {
      out.write(length >> (Byte.SIZE * i));
    }
    Stream.of(items).forEach(out::writeBytes);
    return out.toByteArray();
  }
}
