package org.cuttle.ratis;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftClientRequest;
import org.apache.ratis.protocol.exceptions.ResourceUnavailableException;

/**
 * Puts the ordered requests of one client connection back in sequence at the server. After a
 * failure, Ratis's client sends its requests again in any order. So this class submits them to the
 * server, and answers them, in the order of their sequence numbers. Only that connection's
 * callbacks call it, one at a time.
 */
final class OrderedRequests {
  private static final long MAX_EARLY_BYTES = 256 << 20;

  /** About what a waiting request takes besides its message. */
  private static final int REQUEST_BYTES = 1024;

  private static final long NOT_YET_KNOWN = -1;

  private record Early(RaftClientRequest request, CompletableFuture<RaftClientReply> reply) {}

  private final Function<RaftClientRequest, CompletableFuture<RaftClientReply>> server;
  private final Map<Long, Early> early = new HashMap<>();
  private long earlyBytes;
  private long next = NOT_YET_KNOWN;

  /** Completes once the last request that was submitted has been answered. */
  private CompletableFuture<?> answered = CompletableFuture.completedFuture(true);

  OrderedRequests(Function<RaftClientRequest, CompletableFuture<RaftClientReply>> server) {
    this.server = server;
  }

  CompletableFuture<RaftClientReply> add(RaftClientRequest request) throws IOException {
    long number = request.getSlidingWindowEntry().getSeqNum();
    if (next == NOT_YET_KNOWN && request.getSlidingWindowEntry().getIsFirst()) {
      next = number;
    }
    if (number < next) {
      return server.apply(request); // A repeat, which Ratis answers from its retry cache.
    }
    if (!early.containsKey(number)) {
      if (number != next && earlyBytes >= MAX_EARLY_BYTES) {
        throw new ResourceUnavailableException("Too many requests wait for an earlier one");
      }
      early.put(number, new Early(request, new CompletableFuture<>()));
      earlyBytes += bytesOf(request);
    }
    CompletableFuture<RaftClientReply> reply = requireNonNull(early.get(number)).reply();
    for (Early due; (due = early.remove(next)) != null; next++) {
      earlyBytes -= bytesOf(due.request());
      submit(due);
    }
    return reply;
  }

  private void submit(Early due) {
    CompletableFuture<RaftClientReply> result = server.apply(due.request());
    answered =
        answered
            .thenCompose(_ -> result)
            .handle(
                (reply, failure) ->
                    failure == null
                        ? due.reply().complete(reply)
                        : due.reply().completeExceptionally(failure));
  }

  private static long bytesOf(RaftClientRequest request) {
    return REQUEST_BYTES + (request.getMessage() == null ? 0L : request.getMessage().size());
  }
}
