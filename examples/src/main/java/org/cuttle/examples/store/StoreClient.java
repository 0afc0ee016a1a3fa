package org.cuttle.examples.store;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.DataBuffer;
import org.cuttle.Envelope;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.Payload;
import org.cuttle.Policy;
import org.cuttle.RetainedMessage;

/**
 * Calls the store's nodes. If a node fails a call or cannot be reached, the next node is asked. Any
 * number of threads may call it, and each blocks.
 */
public final class StoreClient {

  /** One entry of a listing. */
  public record Extent(long id, long offset, int checksum) {}

  /** Takes an object's bytes, which are valid only until the callback returns. */
  public interface Sink {
    void accept(long offset, Payload bytes);
  }

  private interface Call {
    void make(Connection node) throws IOException, TimeoutException, InterruptedException;
  }

  private final List<Connection> nodes;
  private final Duration timeout;
  private final Consumer<Exception> onRetry;

  /** Each call has {@code timeout} at each node. {@code onRetry} is told why one is made again. */
  public StoreClient(
      Messenger messenger, List<Address> nodes, Duration timeout, Consumer<Exception> onRetry) {
    Policy policy = Policy.persistentClient().withLanes(1);
    this.nodes = nodes.stream().map(each -> messenger.connect(each, policy)).toList();
    this.timeout = timeout;
    this.onRetry = onRetry;
  }

  /** Waits until it has a link to every node. */
  public void awaitNodes() throws IOException, InterruptedException {
    for (Connection node : nodes) {
      node.awaitConnected(timeout);
    }
  }

  /** Returns once two nodes or more have the object on disk. */
  public void put(long id, DataBuffer buffer, int offset, int length)
      throws IOException, InterruptedException {
    Envelope request =
        StoreProtocol.envelope(StoreProtocol.PUT, id, 0, 0).share(buffer, offset, length);
    onAnyNode(id, node -> node.requestBlocking(request, timeout).close());
  }

  /** Puts an object of any size on every node. {@code pieces} gives each piece by its number. */
  public void upload(long id, long count, LongFunction<Envelope> pieces)
      throws IOException, InterruptedException {
    onAnyNode(
        id,
        node -> {
          try (MessageStream stream =
              node.openStreamBlocking(
                  StoreProtocol.envelope(StoreProtocol.PUT, id, 0, 0), timeout)) {
            for (long piece = 0; piece < count; piece++) {
              stream.sendBlocking(pieces.apply(piece));
            }
            stream.finish();
            stream.receive();
          }
        });
  }

  /** Gets a range of an object, which is cut short at its end. */
  public void get(long id, long offset, int length, Sink sink)
      throws IOException, InterruptedException {
    onAnyNode(
        id,
        node -> {
          try (RetainedMessage reply =
              node.requestBlocking(
                  StoreProtocol.envelope(StoreProtocol.GET, id, offset, length), timeout)) {
            sink.accept(offset, reply.data());
          }
        });
  }

  /** Gets a whole object in pieces. If a node fails midway, they start again from the first. */
  public void download(long id, Sink sink) throws IOException, InterruptedException {
    onAnyNode(
        id,
        node -> {
          try (MessageStream stream =
              node.openStreamBlocking(
                  StoreProtocol.envelope(StoreProtocol.DOWNLOAD, id, 0, 0), timeout)) {
            long offset = 0;
            for (RetainedMessage next; (next = stream.receive()) != null; ) {
              try (RetainedMessage piece = next) {
                sink.accept(offset, piece.data());
                offset += piece.data().length();
              }
            }
          }
        });
  }

  /** Lists every extent that one node has. */
  public void list(int node, Consumer<Extent> sink)
      throws IOException, TimeoutException, InterruptedException {
    try (MessageStream stream =
        nodes.get(node).openStreamBlocking(new Envelope(StoreProtocol.LIST), timeout)) {
      for (RetainedMessage next; (next = stream.receive()) != null; ) {
        try (RetainedMessage entry = next) {
          sink.accept(
              new Extent(
                  StoreProtocol.idOf(entry),
                  StoreProtocol.offsetOf(entry),
                  StoreProtocol.numberOf(entry)));
        }
      }
    }
  }

  /**
   * Any of these calls may be repeated. One that may not be, such as an append, should go on to the
   * next node only if {@link Fate#of} its failure is NEVER_SENT.
   */
  private void onAnyNode(long id, Call call) throws IOException, InterruptedException {
    for (int attempt = 1; ; attempt++) {
      try {
        call.make(nodes.get(Math.floorMod(id + attempt, nodes.size())));
        return;
      } catch (IOException | TimeoutException e) {
        if (attempt == nodes.size()) {
          throw new IOException("No node served object " + id + ": " + e.getMessage(), e);
        }
        onRetry.accept(e);
      }
    }
  }
}
