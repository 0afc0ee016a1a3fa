package org.cuttle.internal.engine;

import java.security.cert.X509Certificate;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.cuttle.Connection;
import org.cuttle.Member;
import org.cuttle.Peer;
import org.cuttle.internal.connection.ConnectionParts;
import org.cuttle.internal.connection.MessageHandles;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.group.GroupMember;
import org.jspecify.annotations.Nullable;

/**
 * Makes the API's objects for the engine. Their constructors are not public, so only the API's own
 * package can.
 */
public record Handles(
    Function<ConnectionParts, Connection> connection,
    MessageHandles messages,
    BiFunction<Greeting, @Nullable X509Certificate, Peer> peer,
    Function<GroupMember, Member> member) {}
