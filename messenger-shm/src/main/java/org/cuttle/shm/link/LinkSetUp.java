package org.cuttle.shm.link;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.nio.file.NoSuchFileException;
import java.util.UUID;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/**
 * Sets up a link: gets its socket, its files and its part of the memory limit. If a step fails,
 * what the earlier steps got is freed. It runs on the worker that will own the link.
 */
final class LinkSetUp {
  private LinkSetUp() {}

  static Link dial(ShmDriver driver, InetSocketAddress remote, int workerHint, LinkHandler handler)
      throws IOException {
    InetAddress source = driver.context.sourceAddress();
    Preface preface =
        new Preface(
            workerHint,
            UUID.randomUUID(),
            source == null || source.isAnyLocalAddress() ? remote.getAddress() : source);
    SocketChannel socket = driver.socketFiles.connect(remote);
    ShmLink link = null;
    try {
      link =
          start(
              driver,
              socket,
              RingFiles.create(driver.directory, preface.id()),
              new InetSocketAddress(preface.source(), 0),
              remote,
              handler);
      socket.write(preface.encode());
      return link;
    } catch (IOException e) {
      abandon(driver, socket, link);
      throw e;
    }
  }

  /** Makes the link for an accepted socket. If that fails, it tells the dialler why. */
  static Link accept(
      ShmDriver driver,
      SocketChannel socket,
      Preface preface,
      InetSocketAddress local,
      InetSocketAddress remote,
      LinkHandler handler)
      throws IOException {
    ShmLink link = null;
    try {
      link =
          start(
              driver,
              socket,
              RingFiles.accept(driver.directory, preface.id()),
              local,
              remote,
              handler);
      link.mapRings();
      socket.write(ByteBuffer.wrap(new byte[] {Preface.ACCEPTED}));
      return link;
    } catch (IOException thrown) {
      IOException e =
          thrown instanceof NoSuchFileException missing
              ? new IOException(
                  "the dialler seems to have given up, since its file "
                      + missing.getFile()
                      + " is gone",
                  missing)
              : thrown;
      try {
        socket.write(UTF_8.encode(String.valueOf(e.getMessage())));
      } catch (IOException gone) {
        e.addSuppressed(gone);
      }
      abandon(driver, socket, link);
      throw e;
    }
  }

  private static ShmLink start(
      ShmDriver driver,
      SocketChannel socket,
      RingFiles files,
      InetSocketAddress local,
      InetSocketAddress remote,
      LinkHandler handler)
      throws IOException {
    if (!driver.host.tryCharge(driver.directory.cost.firstBytes())) {
      files.close();
      throw new IOException("the memory limit allows no more links. Raise memoryLimit");
    }
    ShmLink link = new ShmLink(driver, socket, files, local, remote, handler);
    driver.addLinks(1);
    try {
      driver.sockets.watch(socket, SelectionKey.OP_READ, link::onSocketReady);
    } catch (IOException e) {
      link.close();
      throw e;
    }
    return link;
  }

  private static void abandon(ShmDriver driver, SocketChannel socket, @Nullable ShmLink link) {
    if (link != null) {
      link.close();
    } else {
      driver.sockets.close(socket);
    }
  }
}
