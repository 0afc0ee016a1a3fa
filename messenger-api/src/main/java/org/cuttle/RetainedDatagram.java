package org.cuttle;

/**
 * A datagram that is valid until it is closed. One thread at a time may read it, and any must close
 * it, once.
 */
public final class RetainedDatagram extends Datagram implements AutoCloseable {
  private final DatagramContents contents;
  private final Closing closing;

  @SuppressWarnings("NullAway") // Leak detection only watches this reference.
  RetainedDatagram(Group group, DatagramContents contents, int position) {
    super(group);
    this.contents = contents;
    this.position = position;
    this.closing = new Closing(group.membership.station.engine, this, "datagram");
    group.retainedBytes.addAndGet(contents.block().capacity());
  }

  /** Lets the datagram go. Closing it twice throws {@link IllegalStateException}. */
  @Override
  public void close() {
    closing.close();
    group.retainedBytes.addAndGet(-contents.block().capacity());
    contents.block().release();
  }

  @Override
  DatagramContents contents() {
    closing.checkOpen();
    return contents;
  }
}
