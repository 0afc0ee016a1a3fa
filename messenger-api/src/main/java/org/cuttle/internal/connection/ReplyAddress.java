package org.cuttle.internal.connection;

import org.cuttle.internal.session.MessageDescriptor;
import org.cuttle.internal.session.Session;

/**
 * Says which request an answer is for: the session that it came on, its stream for replies, and its
 * id. The deadline is its caller's.
 */
public record ReplyAddress(int epoch, int stream, long requestId, long deadlineNanos) {
  ReplyAddress(int epoch, MessageDescriptor request) {
    this(
        epoch,
        Session.replyStreamOf(request.stream),
        request.requestId,
        request.replyDeadlineNanos);
  }
}
