/** Sockets through the JDK's selector, which works everywhere. */
package org.cuttle.tcp.nio;
