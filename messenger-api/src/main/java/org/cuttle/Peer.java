package org.cuttle;

/**
 * What the other end said of itself in the handshake. Control characters in its text are spelled
 * out, so it is safe to log. Immutable.
 *
 * @param name its messenger's name, which need not be unique
 * @param type the type by which its {@link Policy} is chosen
 * @param applicationVersion whatever its application passed to the builder
 */
public record Peer(String name, String type, long applicationVersion) {}
