package org.cuttle.examples.blocks;

import static java.nio.file.StandardOpenOption.DSYNC;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.cuttle.Connection;
import org.cuttle.Dispatcher;
import org.cuttle.Envelope;
import org.cuttle.Message;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.RetainedMessage;
import org.cuttle.SendResult;

/**
 * Serves one plain file. Its callbacks run on virtual threads, where they may block. While a
 * callback waits for the disk, later requests stay in their client's window, so a slow disk pushes
 * the client back.
 */
public final class BlockServer implements Dispatcher {
  private static final Duration PATIENCE = Duration.ofMinutes(1);
  private static final int WRITES_AT_ONCE = 16;
  private static final int PAGE_BYTES = 4096;

  private interface Work {
    void run(Message request) throws IOException, InterruptedException;
  }

  private final Path path;
  private final Semaphore disk = new Semaphore(WRITES_AT_ONCE, true);

  private BlockServer(Path path) {
    this.path = path;
  }

  /** Starts to serve a file, which the first put creates if it is missing. */
  public static Messenger start(MessengerBuilder builder, Path file) throws IOException {
    Path path = file.toAbsolutePath();
    if (Files.isDirectory(path) || !Files.isDirectory(path.resolveSibling("."))) {
      throw new IOException(
          "Cannot serve "
              + file
              + (Files.exists(path) ? ": it is a directory" : ": no such directory"));
    }
    return builder
        .dispatcher(new BlockServer(path))
        .dispatchOnVirtualThreads()
        .maxMessageSize(BlockProtocol.MAX_BLOCK_BYTES)
        // A write of a page or more lands page-aligned, as O_DIRECT would need.
        .placement(
            (client, _, _, length) ->
                length < PAGE_BYTES ? null : client.messenger().allocate(length))
        .start();
  }

  @Override
  public void onMessage(Connection client, Message request) {
    if (!request.isRequest()) {
      client.markDown();
      return;
    }
    switch (request.type()) {
      case BlockProtocol.SIZE -> serve(request, this::size);
      case BlockProtocol.RESIZE -> serve(request, this::resize);
      case BlockProtocol.READ -> serve(request, this::read);
      case BlockProtocol.WRITE -> startWrite(request.retain());
      default -> fail(request, "there is no request of type " + request.type());
    }
  }

  /** Several writes wait for the disk together. Those that overlap land in any order. */
  private void startWrite(RetainedMessage request) {
    disk.acquireUninterruptibly();
    Thread.startVirtualThread(
        () -> {
          try (request) {
            serve(request, this::write);
          }
        });
  }

  private void size(Message request) throws IOException, InterruptedException {
    try (FileChannel file = FileChannel.open(path, READ)) {
      reply(request, BlockProtocol.envelope(BlockProtocol.SIZE, file.size(), 0));
    }
  }

  private void resize(Message request) throws IOException, InterruptedException {
    checkRange(BlockProtocol.offset(request), 0, Long.MAX_VALUE);
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw");
        FileChannel directory = FileChannel.open(path.getParent(), READ)) {
      file.setLength(BlockProtocol.offset(request));
      file.getFD().sync();
      directory.force(true); // Or a new file could lose its name.
    }
    reply(request, new Envelope(BlockProtocol.RESIZE));
  }

  /** The send reads the file straight into the memory that a device then reads. */
  private void read(Message request) throws IOException, InterruptedException {
    long offset = BlockProtocol.offset(request);
    int length = BlockProtocol.length(request);
    try (FileChannel file = FileChannel.open(path, READ)) {
      checkRange(offset, length, file.size());
      reply(request, new Envelope(BlockProtocol.READ).data(file, offset, length));
    }
  }

  /** With DSYNC the write returns only once it is durable, and no other can be given its error. */
  private void write(Message request) throws IOException, InterruptedException {
    try (FileChannel file = FileChannel.open(path, WRITE, DSYNC)) {
      checkRange(BlockProtocol.offset(request), request.data().length(), file.size());
      request.data().writeTo(file, BlockProtocol.offset(request));
    } finally {
      disk.release();
    }
    reply(request, new Envelope(BlockProtocol.WRITE));
  }

  private void serve(Message request, Work work) {
    try {
      work.run(request);
    } catch (IOException | InterruptedException | RuntimeException e) {
      fail(request, path.getFileName() + ": " + FileErrors.describe(e));
    }
  }

  private static void reply(Message request, Envelope reply) throws InterruptedException {
    if (request.replier().replyBlocking(reply, PATIENCE) == SendResult.BACK_PRESSURED) {
      request.connection().markDown(); // It has stopped reading its replies.
    }
  }

  private static void fail(Message request, String reason) {
    if (request.fail(reason) == SendResult.BACK_PRESSURED) {
      request.connection().markDown();
    }
  }

  private static void checkRange(long offset, int length, long size) throws IOException {
    if (length < 0 || length > BlockProtocol.MAX_BLOCK_BYTES) {
      throw new IOException("a block cannot have " + length + " bytes");
    }
    if (offset < 0 || offset > size - length) {
      throw new IOException(
          "%d bytes at offset %d lie outside its %d".formatted(length, offset, size));
    }
  }
}
