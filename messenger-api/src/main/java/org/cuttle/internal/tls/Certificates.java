package org.cuttle.internal.tls;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.UnrecoverableKeyException;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import javax.security.auth.x500.X500Principal;

/** Reads certificates: PEM, DER, PKCS #7, or the trusted entries of a store. */
final class Certificates {
  private Certificates() {}

  /** Returns at least one, in the file's order. */
  static List<X509Certificate> in(KeyFile file, char[] password)
      throws IOException, GeneralSecurityException {
    List<? extends Certificate> found;
    try {
      found = file.blocks().isEmpty() ? inBinary(file, password) : inPem(file);
    } catch (CertificateException | IllegalArgumentException e) {
      throw new IOException(file + " has a damaged certificate: " + e.getMessage(), e);
    }
    if (found.isEmpty()) {
      throw new IOException(
          file + " has no PEM certificate in it, nor one in DER, PKCS #7, PKCS #12 or JKS");
    }
    return found.stream().map(X509Certificate.class::cast).distinct().toList();
  }

  /** Returns a certificate, its issuer, and so on, as far as {@code all} has them. */
  static List<X509Certificate> chainOf(X509Certificate leaf, List<X509Certificate> all) {
    List<X509Certificate> chain = new ArrayList<>();
    for (X509Certificate next = leaf; next != null; ) {
      chain.add(next);
      X500Principal issuer = next.getIssuerX500Principal();
      next =
          all.stream()
              .filter(
                  each -> each.getSubjectX500Principal().equals(issuer) && !chain.contains(each))
              .findFirst()
              .orElse(null);
    }
    return chain;
  }

  private static List<Certificate> inPem(KeyFile file) throws CertificateException {
    CertificateFactory factory = CertificateFactory.getInstance("X.509");
    List<Certificate> found = new ArrayList<>();
    for (KeyFile.Block block : file.blocks()) {
      if (block.label().equals("PKCS7")) {
        found.addAll(factory.generateCertificates(new ByteArrayInputStream(block.decode())));
      } else if (block.label().endsWith("CERTIFICATE")) {
        found.add(factory.generateCertificate(new ByteArrayInputStream(block.decode())));
      }
    }
    return found;
  }

  private static List<? extends Certificate> inBinary(KeyFile file, char[] password)
      throws IOException, GeneralSecurityException {
    try {
      return List.copyOf(
          CertificateFactory.getInstance("X.509")
              .generateCertificates(new ByteArrayInputStream(file.bytes())));
    } catch (CertificateException notBare) {
      return inStore(file, password);
    }
  }

  private static List<Certificate> inStore(KeyFile file, char[] password)
      throws IOException, GeneralSecurityException {
    KeyStore store;
    try {
      store = file.asStore(password);
    } catch (IOException e) {
      if (e.getCause() instanceof IOException failure
          && failure.getCause() instanceof UnrecoverableKeyException) {
        throw e;
      }
      return List.of();
    }
    List<Certificate> found = new ArrayList<>();
    for (String alias : Collections.list(store.aliases())) {
      Certificate[] chain = store.getCertificateChain(alias);
      if (store.isCertificateEntry(alias)) {
        found.add(store.getCertificate(alias));
      } else if (chain != null) {
        found.add(chain[chain.length - 1]);
      }
    }
    return found;
  }
}
