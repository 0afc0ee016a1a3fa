/** How a gRPC call's headers, messages and status are encoded in Cuttle's messages. */
@NullMarked
package org.cuttle.grpc.wire;

import org.jspecify.annotations.NullMarked;
