package org.cuttle;

/** Whether a messenger with {@link Tls} asks those who dial it for a certificate. Immutable. */
public enum ClientCertificates {
  /** A dialler must show a trusted certificate. */
  REQUIRED,
  /** A dialler may show none. A certificate that it does show must be trusted. */
  OPTIONAL,
  /** No dialler is asked for a certificate. */
  NONE
}
