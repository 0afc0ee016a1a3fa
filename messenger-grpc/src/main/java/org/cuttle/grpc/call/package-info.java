/** The parts of the gRPC transport that the client and the server both use. */
@NullMarked
package org.cuttle.grpc.call;

import org.jspecify.annotations.NullMarked;
