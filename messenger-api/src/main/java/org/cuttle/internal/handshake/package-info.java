/** Dialling and accepting: how a connection gets a link. */
package org.cuttle.internal.handshake;
