/**
 * The implementations of the API's envelopes, payloads and buffers. Nothing here depends on a
 * connection.
 */
@NullMarked
package org.cuttle.internal.message;

import org.jspecify.annotations.NullMarked;
