/**
 * The session: acknowledged, flow-controlled circuits of messages. It has no I/O, threads or clock
 * of its own.
 */
package org.cuttle.internal.session;
