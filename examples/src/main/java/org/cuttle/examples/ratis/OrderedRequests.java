package org.cuttle.examples.ratis;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftClientRequest;
import org.apache.ratis.protocol.exceptions.ResourceUnavailableException;

/**
 * One client connection's ordered requests. After a failure Ratis sends them again in any order, so
 * they are submitted, and answered, by their numbers. Only its connection's callbacks call it.
 */
final class OrderedRequests {
  private static final int MAX_EARLY = 4096;
  private static final long NOT_YET_KNOWN = -1;

  private record Early(RaftClientRequest request, CompletableFuture<RaftClientReply> reply) {}

  private final Function<RaftClientRequest, CompletableFuture<RaftClientReply>> server;
  private final Map<Long, Early> early = new HashMap<>();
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
    if (early.size() >= MAX_EARLY) {
      throw new ResourceUnavailableException(MAX_EARLY + " requests wait for an earlier one");
    }
    CompletableFuture<RaftClientReply> reply =
        early.computeIfAbsent(number, _ -> new Early(request, new CompletableFuture<>())).reply();
    for (Early due; (due = early.remove(next)) != null; next++) {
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
}
