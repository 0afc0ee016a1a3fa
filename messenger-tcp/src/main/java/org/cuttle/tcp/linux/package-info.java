/**
 * Sockets through Linux's own calls and epoll. They make no garbage, and their timers are finer
 * than a millisecond.
 */
package org.cuttle.tcp.linux;
