/**
 * Sockets that call Linux directly and wait with epoll. They make no garbage, and their waits can
 * be timed more finely than a millisecond.
 */
package org.cuttle.tcp.linux;
