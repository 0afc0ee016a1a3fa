/**
 * The session: acknowledged, flow-controlled streams of messages. It has no I/O, threads or clock
 * of its own.
 */
package org.cuttle.internal.session;
