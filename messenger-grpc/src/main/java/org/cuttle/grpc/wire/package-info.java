/** How a call's headers, messages and status lie in Cuttle's messages. */
@NullMarked
package org.cuttle.grpc.wire;

import org.jspecify.annotations.NullMarked;
