package org.cuttle.grpc.call;

import org.cuttle.Messenger;

/**
 * One gRPC channel's or server's right to use a running messenger.
 *
 * @param release ends the lease, and does not block
 */
public record MessengerLease(Messenger messenger, Router router, Runnable release) {}
