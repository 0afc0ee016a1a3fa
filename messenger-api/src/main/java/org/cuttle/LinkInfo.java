package org.cuttle;

import java.net.InetSocketAddress;
import java.util.Optional;
import javax.net.ssl.SSLSession;

/**
 * One of a connection's links, from {@link Connection#lastLink}.
 *
 * @param transport its scheme, such as {@code rdma}
 * @param localAddress this end's address. Its port is 0 if this end has none, as at the dialling
 *     end of shared memory
 * @param remoteAddress the peer's address
 * @param tls its TLS session, if it has one
 */
public record LinkInfo(
    String transport,
    InetSocketAddress localAddress,
    InetSocketAddress remoteAddress,
    Optional<SSLSession> tls) {}
