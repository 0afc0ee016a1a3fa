/**
 * The abstract classes for non-blocking sockets, and for waiting on them. The {@code nio} package
 * implements them with the JDK's channels, and the {@code linux} package with Linux's own calls.
 */
package org.cuttle.tcp.socket;
