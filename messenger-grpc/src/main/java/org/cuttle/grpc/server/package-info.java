/**
 * The server side of the gRPC transport: the listener, its clients' connections, and the calls on
 * them.
 */
@NullMarked
package org.cuttle.grpc.server;

import org.jspecify.annotations.NullMarked;
