/** The server and its calls. */
@NullMarked
package org.cuttle.grpc.server;

import org.jspecify.annotations.NullMarked;
