package org.cuttle.examples.store;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.zip.CRC32C;
import org.cuttle.Address;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.MessageStream;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.RetainedMessage;
import org.jspecify.annotations.Nullable;

/**
 * One node of the store. Whichever node a client picks is that write's primary, and copies the
 * object to the other nodes. Each call has a virtual thread of its own, and simply blocks. A call's
 * deadline is passed on to the calls that its handler makes.
 */
public final class StoreServer implements Dispatcher {
  private static final int CONCURRENT_CALLS = 64;
  private static final int PIECE_BYTES = 1 << 20;

  private final ObjectFiles files;

  /** A call can arrive before the others have been dialled. */
  private final CompletableFuture<List<Connection>> replicas = new CompletableFuture<>();

  private StoreServer(ObjectFiles files) {
    this.files = files;
  }

  /**
   * Starts a node that keeps its objects in {@code directory}. The builder says where it listens.
   */
  public static Messenger start(MessengerBuilder builder, Path directory, List<Address> others)
      throws IOException {
    StoreServer server = new StoreServer(new ObjectFiles(directory));
    Messenger messenger =
        builder
            .configure(Map.of("policy", "persistent peer"))
            .dispatchConcurrently(CONCURRENT_CALLS)
            .dispatcher(server)
            .start();
    server.replicas.complete(others.stream().map(messenger::connect).toList());
    return messenger;
  }

  @Override
  public void onMessage(Connection connection, Message call) {
    try {
      switch (call.type()) {
        case StoreProtocol.PUT, StoreProtocol.REPLICATE -> {
          List<Connection> copyTo = call.type() == StoreProtocol.PUT ? replicas.join() : List.of();
          if (call.isStream()) {
            upload(call, copyTo);
          } else {
            put(call, copyTo);
          }
        }
        case StoreProtocol.GET -> get(call);
        case StoreProtocol.DOWNLOAD -> download(call);
        case StoreProtocol.LIST -> list(call.stream());
        default -> call.fail(StoreProtocol.FAILED, "there is no call of type " + call.type());
      }
    } catch (NoSuchFileException e) {
      call.fail(StoreProtocol.NO_SUCH_OBJECT, "it has no object " + StoreProtocol.idOf(call));
    } catch (IOException | TimeoutException | InterruptedException e) {
      call.fail(StoreProtocol.FAILED, e.toString());
    }
  }

  /** A replica that is away fails its copy at once, so it neither fails a write nor delays one. */
  private void put(Message call, List<Connection> copyTo) throws IOException {
    List<Future<?>> copies = new ArrayList<>();
    try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        ObjectFiles.Draft draft = files.create(StoreProtocol.idOf(call))) {
      copyTo.forEach(replica -> copies.add(threads.submit(() -> copy(call, replica))));
      draft.append(call.data());
      draft.commit();
    }
    if (copies.isEmpty()
        || copies.stream().anyMatch(each -> each.state() == Future.State.SUCCESS)) {
      call.reply(new Envelope(0));
    } else {
      call.fail(StoreProtocol.NO_REPLICA, "no replica took object " + StoreProtocol.idOf(call));
    }
  }

  /** The copy shares the bytes that arrived, and their checksum. */
  private static @Nullable Void copy(Message call, Connection replica)
      throws IOException, TimeoutException, InterruptedException {
    Envelope copy = Envelope.of(call).type(StoreProtocol.REPLICATE).failFast();
    replica.requestBlocking(copy, call.timeLeft()).close();
    return null;
  }

  /** Each piece is passed on as it comes, so the slowest node sets the client's pace. */
  private void upload(Message call, List<Connection> copyTo)
      throws IOException, TimeoutException, InterruptedException {
    MessageStream pieces = call.stream();
    List<MessageStream> copies = new ArrayList<>();
    try (ObjectFiles.Draft draft = files.create(StoreProtocol.idOf(call))) {
      for (Connection replica : copyTo) {
        copies.add(
            replica.openStreamBlocking(
                Envelope.of(call).type(StoreProtocol.REPLICATE), call.timeLeft()));
      }
      for (RetainedMessage next; (next = pieces.receive()) != null; ) {
        try (RetainedMessage piece = next) {
          for (MessageStream copy : copies) {
            copy.sendBlocking(Envelope.of(piece));
          }
          draft.append(piece.data());
        }
      }
      copies.forEach(MessageStream::finish);
      draft.commit();
      for (MessageStream copy : copies) {
        copy.receive();
      }
      pieces.finish();
    } finally {
      copies.forEach(MessageStream::close);
    }
  }

  private void get(Message call) throws IOException {
    try (FileChannel file = files.open(StoreProtocol.idOf(call))) {
      long offset = StoreProtocol.offsetOf(call);
      call.reply(
          new Envelope(0)
              .data(
                  file, offset, Math.clamp(file.size() - offset, 0, StoreProtocol.numberOf(call))));
    }
  }

  private void download(Message call) throws IOException, TimeoutException, InterruptedException {
    try (FileChannel file = files.open(StoreProtocol.idOf(call))) {
      MessageStream pieces = call.stream();
      for (long offset = 0; offset < file.size(); offset += PIECE_BYTES) {
        pieces.sendBlocking(
            new Envelope(0).data(file, offset, (int) Math.min(PIECE_BYTES, file.size() - offset)));
      }
      pieces.finish();
    }
  }

  private void list(MessageStream entries)
      throws IOException, TimeoutException, InterruptedException {
    for (long id : files.ids()) {
      try (FileChannel file = files.open(id);
          InputStream object = Channels.newInputStream(file)) {
        for (long offset = 0; offset < file.size(); offset += StoreProtocol.EXTENT_BYTES) {
          CRC32C crc = new CRC32C();
          crc.update(object.readNBytes(StoreProtocol.EXTENT_BYTES));
          entries.sendBlocking(StoreProtocol.envelope(0, id, offset, (int) crc.getValue()));
        }
      }
    }
    entries.finish();
  }
}
