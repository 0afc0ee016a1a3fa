/** The service providers through which gRPC's generic channel builder finds Cuttle. */
@NullMarked
package org.cuttle.grpc.provider;

import org.jspecify.annotations.NullMarked;
