/** What lets gRPC's generic channel builder find Cuttle. */
@NullMarked
package org.cuttle.grpc.provider;

import org.jspecify.annotations.NullMarked;
