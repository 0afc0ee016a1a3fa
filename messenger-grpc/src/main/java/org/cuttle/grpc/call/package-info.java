/** What the two ends of a call have in common. */
@NullMarked
package org.cuttle.grpc.call;

import org.jspecify.annotations.NullMarked;
