package org.cuttle.grpc.call;

import org.cuttle.Messenger;

/**
 * A running messenger, for as long as one channel or server uses it.
 *
 * @param release gives it back. It does not block
 */
public record MessengerLease(Messenger messenger, Router router, Runnable release) {}
