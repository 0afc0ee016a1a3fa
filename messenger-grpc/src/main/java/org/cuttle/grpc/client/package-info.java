/** The client side of the gRPC transport: a channel's connections, and the calls on them. */
@NullMarked
package org.cuttle.grpc.client;

import org.jspecify.annotations.NullMarked;
