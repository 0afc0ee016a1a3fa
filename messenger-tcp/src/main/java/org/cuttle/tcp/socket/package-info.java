/**
 * Non-blocking sockets, and waiting for them. The JDK implements this, and so do Linux's own calls.
 */
package org.cuttle.tcp.socket;
