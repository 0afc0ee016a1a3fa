package org.cuttle.grpc.call;

import java.net.InetSocketAddress;
import java.security.Principal;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import javax.net.ssl.SSLSession;
import javax.net.ssl.SSLSessionContext;
import org.jspecify.annotations.Nullable;

/**
 * The peer's verified certificate, in the form in which gRPC's services look for it. A Cuttle
 * session outlives its TLS sessions, so nothing else is known of those.
 */
record PeerSession(X509Certificate certificate, InetSocketAddress peer) implements SSLSession {
  @Override
  public Certificate[] getPeerCertificates() {
    return new X509Certificate[] {certificate};
  }

  @Override
  public Principal getPeerPrincipal() {
    return certificate.getSubjectX500Principal();
  }

  @Override
  public String getPeerHost() {
    return peer.getHostString();
  }

  @Override
  public int getPeerPort() {
    return peer.getPort();
  }

  @Override
  public String getProtocol() {
    return "TLSv1.3";
  }

  @Override
  public String getCipherSuite() {
    return "UNKNOWN";
  }

  @Override
  public boolean isValid() {
    return true;
  }

  @Override
  public byte[] getId() {
    return new byte[0];
  }

  @Override
  public @Nullable SSLSessionContext getSessionContext() {
    return null;
  }

  @Override
  public long getCreationTime() {
    return 0;
  }

  @Override
  public long getLastAccessedTime() {
    return 0;
  }

  @Override
  public Certificate @Nullable [] getLocalCertificates() {
    return null;
  }

  @Override
  public @Nullable Principal getLocalPrincipal() {
    return null;
  }

  @Override
  public int getPacketBufferSize() {
    return 0;
  }

  @Override
  public int getApplicationBufferSize() {
    return 0;
  }

  @Override
  public @Nullable Object getValue(String name) {
    return null;
  }

  @Override
  public String[] getValueNames() {
    return new String[0];
  }

  @Override
  public void putValue(String name, Object value) {
    throw readOnly();
  }

  @Override
  public void removeValue(String name) {
    throw readOnly();
  }

  @Override
  public void invalidate() {
    throw readOnly();
  }

  private static UnsupportedOperationException readOnly() {
    return new UnsupportedOperationException(
        "On Cuttle, the TLS session only shows the peer's certificate");
  }
}
