/** gRPC's channels and servers, over Cuttle. Both ends must be Cuttle: it does not speak HTTP/2. */
@NullMarked
package org.cuttle.grpc;

import org.jspecify.annotations.NullMarked;
