/** A generated gRPC service, on Cuttle. */
@NullMarked
package org.cuttle.examples.grpc;

import org.jspecify.annotations.NullMarked;
