/** One connection: its send path, its receive path, its requests and its state machine. */
package org.cuttle.internal.connection;
