/**
 * The session: acknowledged, flow-controlled streams of messages. It has no I/O, threads or clock
 * of its own.
 */
@NullMarked
package org.cuttle.session;

import org.jspecify.annotations.NullMarked;
