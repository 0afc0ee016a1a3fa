/**
 * Runs gRPC's channels and servers over Cuttle. Build a channel with {@link
 * org.cuttle.grpc.CuttleChannelBuilder}, and a server with {@link
 * org.cuttle.grpc.CuttleServerBuilder}. Both ends must use Cuttle, because it does not speak
 * HTTP/2.
 */
@NullMarked
package org.cuttle.grpc;

import org.jspecify.annotations.NullMarked;
