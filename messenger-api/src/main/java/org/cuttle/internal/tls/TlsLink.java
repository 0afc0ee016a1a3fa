package org.cuttle.internal.tls;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.security.cert.CertPathBuilderException;
import java.security.cert.Certificate;
import java.security.cert.CertificateExpiredException;
import java.security.cert.X509Certificate;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLSession;
import org.cuttle.ClientCertificates;
import org.cuttle.metrics.Counter;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.Reservation;
import org.jspecify.annotations.Nullable;

/**
 * Adds TLS to a link. It stands between the link and the link's handler, and calls the handler's
 * {@code onOpen} only once the TLS handshake is done. A one-sided transfer would bypass the
 * encryption, so this class marks no piece as bulk data for the link beneath, and gives that link
 * no reservation.
 *
 * <p>Only the link's worker may use it. The slow steps of the handshake run on a {@link
 * HandshakeExecutor}, and while one runs the worker does not touch the {@link SSLEngine}.
 */
public final class TlsLink implements Link, LinkHandler {
  /**
   * Bounds the records that carry no data. For each piece of a split handshake message the JDK
   * copies all the earlier pieces, and for each request for new keys it queues an answer.
   */
  private static final int MAX_UNANSWERED_RECORDS = 64;

  private final TlsWorkspace workspace;
  private final @Nullable String dialledHost;
  private final LinkHandler handler;
  private final Records records;
  private final TlsWriter writer;
  private @Nullable Link link;
  private @Nullable SSLEngine engine;
  private @Nullable Runnable slowWork;
  private @Nullable IOException failureBeneath;
  private @Nullable X509Certificate peer;
  private long startMillis;
  private long expiryMillis = Long.MAX_VALUE;
  private int unanswered;
  private boolean openedBeneath;
  private boolean isOpen;
  private boolean closed;

  /** Makes one that is then put {@link #over} a link. The accepting end passes no host. */
  public TlsLink(TlsWorkspace workspace, @Nullable String dialledHost, LinkHandler handler) {
    this.workspace = workspace;
    this.dialledHost = dialledHost;
    this.handler = handler;
    this.records = new Records(workspace);
    this.writer = new TlsWriter(workspace);
  }

  public TlsLink over(Link link) {
    this.link = link;
    return this;
  }

  /** Returns whether the link beneath came up, whether or not the TLS handshake then succeeded. */
  public boolean hasOpenedBeneath() {
    return openedBeneath;
  }

  /** Returns the peer's verified certificate, once the link is open, if the peer showed one. */
  public @Nullable X509Certificate peerCertificate() {
    return peer;
  }

  /** Returns the TLS session. The link must be open. */
  public SSLSession session() {
    return requireNonNull(engine).getSession();
  }

  /** Returns how long it is until a certificate of the peer's chain expires. */
  public long validNanos() {
    return TimeUnit.MILLISECONDS.toNanos(expiryMillis - System.currentTimeMillis());
  }

  @Override
  public void write(Pieces pieces) throws IOException {
    while (writer.flush(link()) && pieces.count() > 0) {
      while (pieces.count() > 0 && writer.hasRoom()) {
        writer.seal(requireNonNull(engine), pieces);
      }
      unanswered = 0;
    }
  }

  @Override
  public InetSocketAddress localAddress() {
    return link().localAddress();
  }

  @Override
  public InetSocketAddress remoteAddress() {
    return link().remoteAddress();
  }

  @Override
  public void close() {
    closed = true;
    if (slowWork != null) {
      workspace.slowWork.cancel(slowWork);
    }
    records.clear();
    writer.clear();
    link().close();
  }

  @Override
  public void onOpen() {
    openedBeneath = true;
    if (dialledHost != null) {
      startEngine();
    }
  }

  @Override
  public void onBytes(ByteBuffer buffer, int offset, int length) {
    if (!closed) {
      records.feed(buffer, offset, length);
      advance();
    }
  }

  @Override
  public @Nullable ByteBuffer landing(int leastBytes) {
    return null;
  }

  /** A peer that uses TLS never asks for this, since its bytes would bypass the encryption. */
  @Override
  public @Nullable Reservation reserve(int length) {
    handler.onFailure(
        new ProtocolException("it starts a one-sided transfer, which TLS does not allow"));
    return null;
  }

  @Override
  public void onLanded(int length) {
    throw new IllegalStateException("No landing was offered");
  }

  @Override
  public void onWritable() {
    try {
      if (writer.flush(link())) {
        if (!isOpen) {
          advance();
        } else {
          handler.onWritable();
        }
      }
    } catch (IOException e) {
      onFailure(e);
    }
  }

  @Override
  public void count(Counter counter, long amount) {
    handler.count(counter, amount);
  }

  /**
   * The last bytes may be an alert that says why the link failed, so any handshake work on them
   * finishes first.
   */
  @Override
  public void onFailure(IOException cause) {
    if (slowWork == null) {
      handler.onFailure(cause);
    } else {
      failureBeneath = cause;
    }
  }

  private void advance() {
    try {
      while (!closed && slowWork == null && step()) {
        openIfDone();
      }
      if (!closed) {
        records.keepRest();
        if (failureBeneath != null && slowWork == null) {
          throw failureBeneath;
        }
        if (failureBeneath == null && !writer.isBlocked()) {
          writer.flush(link());
        }
      }
    } catch (SSLException e) {
      fail(e);
    } catch (IOException e) {
      onFailure(e);
    } catch (RuntimeException | OutOfMemoryError e) {
      fail(new SSLException(e.toString(), e));
    }
  }

  /** Returns whether it did anything. */
  private boolean step() throws IOException {
    SSLEngine current = engine;
    if (current == null) {
      if (records.hasAny()) {
        startEngine();
      }
      return false;
    }
    SSLEngineResult.HandshakeStatus status = current.getHandshakeStatus();
    if (status == SSLEngineResult.HandshakeStatus.NEED_TASK) {
      runSlowly(
          () -> {
            for (Runnable task; (task = current.getDelegatedTask()) != null; ) {
              task.run();
            }
          });
      return false;
    }
    if (status == SSLEngineResult.HandshakeStatus.NEED_WRAP
        && (writer.hasRoom()
            || (failureBeneath == null && !writer.isBlocked() && writer.flush(link())))) {
      writer.seal(current, null);
      unanswered = 0;
      return true;
    }
    ByteBuffer record =
        !isOpen && status == SSLEngineResult.HandshakeStatus.NEED_WRAP ? null : records.next();
    if (record != null) {
      open(current, record);
    }
    return record != null;
  }

  /** Decrypts straight to the handler's landing, if all of the record is bound for there. */
  private void open(SSLEngine current, ByteBuffer record) throws IOException {
    ByteBuffer landing = !isOpen ? null : handler.landing(0);
    boolean lands = landing != null && landing.remaining() >= record.remaining();
    SSLEngineResult result = current.unwrap(record, lands ? landing : workspace.opened.clear());
    if (result.getStatus() != SSLEngineResult.Status.OK || record.hasRemaining()) {
      throw new SSLException(
          result.getStatus() == SSLEngineResult.Status.CLOSED
              ? "the peer has ended the TLS session"
              : "it sent a TLS record out of turn");
    }
    if (result.bytesProduced() == 0) {
      if (++unanswered > MAX_UNANSWERED_RECORDS) {
        throw new SSLException("it sends TLS records that carry nothing");
      }
    } else if (lands) {
      handler.onLanded(result.bytesProduced());
    } else {
      handler.onBytes(workspace.opened, 0, result.bytesProduced());
    }
  }

  private void openIfDone() throws IOException {
    SSLEngine current = requireNonNull(engine);
    if (!isOpen
        && !closed
        && current.getHandshakeStatus() == SSLEngineResult.HandshakeStatus.NOT_HANDSHAKING) {
      if (dialledHost == null && current.getSession().getCreationTime() < startMillis) {
        throw new SSLException("it resumed a TLS session, so its certificate was not checked");
      }
      Certificate[] chain = peerChain(current);
      peer = chain.length == 0 ? null : (X509Certificate) chain[0];
      if (dialledHost != null) {
        workspace.config.checkUnusualHost(requireNonNull(peer), dialledHost);
      }
      isOpen = true;
      for (Certificate each : chain) {
        // One that had expired before the handshake is not what admitted the link.
        long notAfter = ((X509Certificate) each).getNotAfter().toInstant().toEpochMilli();
        expiryMillis = notAfter < startMillis ? expiryMillis : Math.min(expiryMillis, notAfter + 1);
      }
      handler.onOpen();
    }
  }

  /** Returns the peer's certificates. Only a dialler may have none, and only if that is allowed. */
  private Certificate[] peerChain(SSLEngine current) throws SSLPeerUnverifiedException {
    try {
      return current.getSession().getPeerCertificates();
    } catch (SSLPeerUnverifiedException none) {
      if (dialledHost != null || workspace.clientCertificates == ClientCertificates.REQUIRED) {
        throw none;
      }
      return new Certificate[0];
    }
  }

  /** Beginning a handshake makes its keys, which is slow too. */
  private void startEngine() {
    startMillis = System.currentTimeMillis();
    runSlowly(
        () -> {
          SSLEngine made = workspace.config.newEngine(dialledHost, workspace.clientCertificates);
          try {
            made.beginHandshake();
          } catch (SSLException e) {
            throw new UncheckedIOException(e);
          }
          engine = made;
        });
  }

  private void runSlowly(Runnable work) {
    slowWork =
        () -> {
          try {
            work.run();
            workspace.worker.post(() -> afterSlowWork(null));
          } catch (Throwable e) {
            workspace.worker.post(() -> afterSlowWork(e));
          }
        };
    workspace.slowWork.start(slowWork);
  }

  private void afterSlowWork(@Nullable Throwable thrown) {
    slowWork = null;
    if (!closed && thrown != null) {
      fail(new SSLException("TLS cannot start: " + thrown, thrown));
    } else if (!closed) {
      advance();
    }
  }

  /** Tells the peer why, if the engine has an alert to send and the link has room for it. */
  private void fail(SSLException cause) {
    if (closed) {
      return;
    }
    try {
      if (slowWork == null && failureBeneath == null && writer.hasRoom()) {
        if (engine == null) {
          writer.addUnexpectedMessageAlert();
        } else {
          writer.seal(engine, null);
        }
        writer.flush(link());
      }
    } catch (IOException | RuntimeException e) {
      cause.addSuppressed(e);
    }
    closed = true; // The link beneath may stay open a moment, but nothing more is read from it.
    records.clear();
    handler.onFailure(explain(cause));
  }

  /** The JDK's first line seldom has the cause, such as the date on which a certificate expired. */
  private SSLException explain(SSLException failure) {
    String line = String.valueOf(failure.getMessage());
    if (line.contains("Received fatal alert")
        && (line.contains("certificate") || line.contains("unknown_ca"))) {
      boolean sentNone =
          engine != null && isOpen && engine.getSession().getLocalCertificates() == null;
      return new SSLHandshakeException(
          (sentNone
                  ? "TLS failed: it requires a certificate, and this end has sent none. Give this end a key and a certificate from an authority that it trusts. "
                  : "TLS failed: it does not accept this end's certificate, which may have expired or be from an authority that it does not trust. Its log says which. ")
              + line,
          failure);
    }
    if (isOpen && !(failure instanceof SSLHandshakeException)) {
      return failure;
    }
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    String cause =
        root instanceof CertificateExpiredException
            ? "its certificate has expired (" + root.getMessage() + ")"
            : root instanceof CertPathBuilderException
                ? "its certificate is not from a trusted authority"
                : root.getMessage();
    String text = "TLS failed: " + cause;
    return failure instanceof SSLHandshakeException
        ? new SSLHandshakeException(text, failure)
        : new SSLException(text, failure);
  }

  private Link link() {
    return requireNonNull(link);
  }
}
