/** The channel and its calls. */
@NullMarked
package org.cuttle.grpc.client;

import org.jspecify.annotations.NullMarked;
