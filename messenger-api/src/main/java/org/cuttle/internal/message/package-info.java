/**
 * What stands behind the API's envelopes, payloads and buffers. It knows nothing of connections.
 */
@NullMarked
package org.cuttle.internal.message;

import org.jspecify.annotations.NullMarked;
