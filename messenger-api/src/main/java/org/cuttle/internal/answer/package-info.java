/**
 * The answers to calls. These classes track the calls that the peer has made, and send this end's
 * answers to them. They also find memory for the replies and the streams' messages that the peer is
 * waiting to send to this end.
 */
@NullMarked
package org.cuttle.internal.answer;

import org.jspecify.annotations.NullMarked;
