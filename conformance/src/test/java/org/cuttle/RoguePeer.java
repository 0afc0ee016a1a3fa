package org.cuttle;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.cuttle.internal.frame.Bundle;
import org.cuttle.internal.frame.CallId;
import org.cuttle.internal.frame.Checksum;
import org.cuttle.internal.frame.Greeting;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.frame.InstanceKey;
import org.cuttle.internal.frame.Refusal;
import org.cuttle.internal.frame.Token;
import org.cuttle.transport.DirectAccess;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Pieces;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.cuttle.transport.Waiter;

/** A peer whose checksums are right, and which otherwise says whatever its script does. */
final class RoguePeer implements TransportProvider, Driver {
  private static final InetSocketAddress ADDRESS =
      new InetSocketAddress(InetAddress.getLoopbackAddress(), 1);

  /** Each kind of circuit, and some at two priorities. */
  private static final int[] CIRCUITS = {18, 19, 17, 10, 8, 9, 28, 29, 30, 31};

  private static final InstanceKey KEY = new InstanceKey();
  private static final RoguePeer ROGUE = new RoguePeer();
  private static final SteppedMessenger VICTIM =
      new SteppedMessenger(
          Messenger.builder("victim")
              .transport(ROGUE)
              .bind("rogue://127.0.0.1:1")
              .policy(Policy.losslessPeerWithReuse().withWindow(256 * 1024)));

  static {
    ROGUE.victim = VICTIM;
  }

  SteppedMessenger victim;

  /** By kind, the body of the last frame that the victim has written alone. */
  private final Map<Integer, ByteBuffer> heard = new HashMap<>();

  private final Checksum checksum = new Checksum();
  private DriverHost host;
  private LinkHandler link;
  boolean reading = true;

  /** Any frames at all, to a victim that accepts or that dials. */
  static void greet(byte[] input) {
    Script script = new Script(input);
    ROGUE.reading = true;
    while (script.hasMore()) {
      switch (script.next() % 8) {
        case 0 -> ROGUE.dialVictim();
        case 1 -> VICTIM.messenger.connect("rogue://127.0.0.1:2").send(0, new byte[10]);
        case 2 ->
            ROGUE.frame(
                Header.HELLO + script.next() % 4, 0, 0, script.take(script.next()), new byte[0]);
        case 3, 4 -> {
          byte[] greeting = greeting(script.next(), script.next() % 8);
          greeting[script.next() % greeting.length] ^= (byte) script.next();
          ROGUE.frame(Header.HELLO + script.next() % 2, 0, 0, greeting, new byte[0]);
        }
        case 5 -> ROGUE.sync(script);
        case 6 -> VICTIM.nowNanos += script.next() * 10_000_000L;
        default ->
            ROGUE.frame(
                Header.REFUSE,
                0,
                0,
                bytesOf(new Refusal(script.next() % 7, (int) script.edgy(), "no").encode()),
                new byte[0]);
      }
      SteppedMessenger.settle(VICTIM);
    }
    SteppedMessenger.finish(VICTIM);
  }

  /** A sound handshake, and then frames out of order, false positions and overlapping fragments. */
  static void misbehave(byte[] input) {
    Script script = new Script(input);
    ROGUE.reading = true;
    ROGUE.resume(new Script(new byte[0]), 0);
    while (script.hasMore()) {
      int circuit = CIRCUITS[script.next() % CIRCUITS.length];
      switch (script.next() % 14) {
        case 0 ->
            ROGUE.frame(
                Header.ACK,
                circuit,
                (int) script.edgy(),
                numbers(script.edgy(), script.edgy()),
                new byte[0]);
        case 1 ->
            ROGUE.frame(
                Header.OFFER + script.next() % (Header.SIGNAL - Header.OFFER + 1),
                circuit | (script.next() & 0xE0),
                script.next(),
                script.take(script.next() % 32),
                script.take(script.next()));
        case 2 ->
            ROGUE.header(
                Header.MESSAGE + script.next() % 4,
                circuit | Header.FRAGMENTED,
                script.next(),
                numbers(script.next() % 4),
                (int) script.edgy(),
                0);
        case 3 -> {
          int length = script.next() << script.next() % 10;
          ROGUE.header(
              Header.FRAGMENT, circuit, 0, new byte[0], length, ROGUE.sum(new byte[length]));
          ROGUE.write(new byte[script.next() % 4 == 1 ? length / 2 : length]);
        }
        case 4 -> ROGUE.bundle(circuit, script.take(script.next()));
        case 5 -> ROGUE.offer(circuit, script.next() % 4, script);
        case 12 -> ROGUE.pull(circuit, script.next() % 4, script);
        case 13 -> ROGUE.demand(circuit, script);
        case 6 ->
            ROGUE.frame(
                Header.MESSAGE + script.next() % 4,
                circuit,
                script.next(),
                numbers(script.next() % 4),
                new byte[script.next() << 8]);
        case 7 -> ROGUE.resume(script, Greeting.RESUMING);
        case 8 -> ROGUE.toggleReading();
        case 11 ->
            ROGUE.frame(
                Header.RECALL + script.next() % 2,
                circuit,
                0,
                numbers(script.edgy(), script.edgy()),
                new byte[0]);
        case 9 -> {
          VICTIM.letGo();
          VICTIM.nowNanos += script.next() * 10_000_000L;
        }
        default ->
            VICTIM
                .messenger
                .connections()
                .forEach(connection -> sendFromVictim(connection, script));
      }
      SteppedMessenger.settle(VICTIM);
    }
    SteppedMessenger.finish(VICTIM);
  }

  /**
   * A sound handshake, and then calls, streams' messages and signals with any ids, at a victim that
   * has streams of its own.
   */
  static void call(byte[] input) {
    Script script = new Script(input);
    ROGUE.reading = true;
    ROGUE.resume(new Script(new byte[0]), 0);
    while (script.hasMore()) {
      int priority = script.next() % 3;
      int replies = 10 * priority + 9;
      long id = script.next() % 4 | (script.next() % 8L) * CallId.FROM_CALLER;
      switch (script.next() % 16) {
        case 0, 1 -> {
          byte[] rest = script.take(script.next() % 16);
          byte[] front =
              ByteBuffer.allocate(Long.BYTES + rest.length)
                  .put(numbers(id | ((script.next() % 4L * script.next()) << 54)))
                  .put(rest)
                  .array();
          int flags = CallId.has(id, CallId.OPENS_STREAM << 1) ? Header.HAS_CONTEXT : 0;
          int circuit = replies - 1 - script.next() % 9;
          // A deep circuit has no credit until it asks.
          ROGUE.frame(Header.DEMAND, circuit, 0, numbers(16 * 1024, 0), new byte[0]);
          SteppedMessenger.settle(VICTIM);
          ROGUE.frame(Header.REQUEST, circuit | flags, script.next(), front, new byte[0]);
        }
        case 2 ->
            ROGUE.frame(
                Header.STREAM,
                replies,
                0,
                numbers(id),
                new byte[script.next() << script.next() % 6]);
        case 3, 4 ->
            ROGUE.frame(
                Header.SIGNAL,
                script.next() % 2 == 0 ? RawPeer.SIGNALS : replies,
                script.next() % 9,
                script.next() == 1 ? numbers(id) : numbers(id, script.edgy()),
                new byte[0]);
        case 5 ->
            ROGUE.frame(
                Header.REPLY + script.next() % 2,
                replies,
                0,
                numbers(id),
                script.take(script.next() % 12));
        case 6 ->
            VICTIM
                .messenger
                .connections()
                .forEach(
                    each ->
                        VICTIM.streams.add(
                            each.openStream(new Envelope(0), Duration.ofSeconds(1))));
        case 7 -> VICTIM.streams.forEach(each -> useStream(each, script));
        case 8 -> ROGUE.resume(script, Greeting.RESUMING);
        case 9 -> ROGUE.offer(replies, id, script);
        case 10 -> ROGUE.pull(replies, id, script);
        case 11 -> ROGUE.frame(Header.RECALL, replies, 0, new byte[0], new byte[0]);
        case 12 -> ROGUE.demand(replies, script);
        case 13 -> VICTIM.messenger.connections().forEach(each -> sendFromVictim(each, script));
        default -> VICTIM.nowNanos += script.next() * 10_000_000L;
      }
      SteppedMessenger.settle(VICTIM);
    }
    SteppedMessenger.finish(VICTIM);
  }

  /**
   * A sound handshake, and then requests, answers and signals about regions, at a victim that has
   * published one and that gets from and puts to the rogue's.
   */
  static void useRegions(byte[] input) {
    Script script = new Script(input);
    ROGUE.reading = true;
    ROGUE.resume(new Script(new byte[0]), 0);
    SteppedMessenger.settle(VICTIM);
    ROGUE.frame(Header.DEMAND, RawPeer.REGIONS, 0, numbers(200_000, 0), new byte[0]);
    ROGUE.frame(Header.ACK, RawPeer.REGIONS, 0, numbers(0, 200_000), new byte[0]);
    RegionFuzz regions = new RegionFuzz(VICTIM.messenger, script);
    for (long id = 1; script.hasMore(); id++) {
      switch (script.next() % 12) {
        case 0, 1, 2 ->
            regions.request(
                id,
                (type, front, data) ->
                    ROGUE.frame(Header.REQUEST, RawPeer.REGIONS, type, front, data));
        case 3, 4 -> regions.submit();
        case 5 ->
            ROGUE.frame(
                Header.REPLY,
                RawPeer.REPLIES,
                0,
                regions.answer(),
                new byte[script.next() % 4 * 16]);
        case 6 ->
            ROGUE.frame(
                Header.FAILURE, RawPeer.REPLIES, 0, regions.answer(), numbers(script.next() % 5));
        case 7 ->
            ROGUE.frame(
                Header.SIGNAL,
                RawPeer.SIGNALS,
                script.next() % 10,
                numbers(script.next() % 8 | CallId.FROM_CALLER, regions.number()),
                new byte[0]);
        case 8 -> regions.revokeOrCancel();
        case 9 -> ROGUE.toggleReading();
        case 10 -> ROGUE.resume(script, Greeting.RESUMING);
        default -> VICTIM.nowNanos += script.next() * 10_000_000L;
      }
      SteppedMessenger.settle(VICTIM);
      regions.check();
    }
    SteppedMessenger.finish(VICTIM);
    regions.finish();
  }

  private static void useStream(MessageStream stream, Script script) {
    try {
      switch (script.next() % 4) {
        case 0 -> stream.send(new Envelope(0).data(new byte[script.next() << script.next() % 10]));
        case 1 -> Optional.ofNullable(stream.poll()).ifPresent(RetainedMessage::close);
        case 2 -> stream.finish();
        default -> stream.close();
      }
    } catch (IOException | TimeoutException | IllegalStateException endedOrFinished) {
      // Either is an answer that the application can deal with.
    }
  }

  private static void sendFromVictim(Connection connection, Script script) {
    Envelope envelope = new Envelope(0).data(new byte[script.next() << script.next() % 10]);
    switch (script.next() % 3) {
      case 0 -> connection.send(envelope);
      case 1 -> connection.send(envelope.deadline(Duration.ofMillis(100)), _ -> {});
      default -> {
        var _ =
            connection.request(envelope, Duration.ofSeconds(1)).thenAccept(RetainedMessage::close);
      }
    }
  }

  static byte[] greeting(int token, int flags) {
    return bytesOf(
        new Greeting(
                token % 3,
                new Token(1, token % 4),
                flags,
                0,
                0,
                1 << 20,
                1024,
                60_000,
                0,
                "default",
                "rogue",
                "client",
                KEY.publicText(),
                "rogue://127.0.0.1:2",
                "rogue",
                List.of())
            .encode());
  }

  static byte[] bytesOf(ByteBuffer body) {
    return MemorySegment.ofBuffer(body).toArray(JAVA_BYTE);
  }

  private static byte[] numbers(long... numbers) {
    return RawPeer.numbers(numbers).array();
  }

  void dialVictim() {
    host.accept(
        0,
        new Incoming() {
          @Override
          public Link open(Driver driver, LinkHandler handler) {
            return dial(ADDRESS, 0, handler);
          }

          @Override
          public void discard() {}
        });
  }

  private void resume(Script script, int flags) {
    dialVictim();
    SteppedMessenger.settle(victim);
    frame(Header.HELLO, 0, 0, greeting(0, Greeting.LOSSLESS | flags), new byte[0]);
    sync(script);
  }

  /**
   * It lists the two usual circuits and one of the script's, whose numbers are the script's too.
   */
  void sync(Script script) {
    int chosen = 1 << CIRCUITS[script.next() % CIRCUITS.length];
    int listed = chosen | 1 << RawPeer.MESSAGES | 1 << RawPeer.REPLIES;
    ByteBuffer body = ByteBuffer.allocate(8 + 20 * Integer.bitCount(listed)).order(LITTLE_ENDIAN);
    body.putInt(listed).putInt(script.next() % 2 * chosen);
    for (int left = listed; left != 0; left &= left - 1) {
      if (Integer.lowestOneBit(left) == chosen) {
        body.putLong(script.edgy()).putInt((int) script.edgy()).putLong(100_000 - script.edgy());
      } else {
        body.putLong(0).putInt(0).putLong(100_000);
      }
    }
    frame(Header.SYNC, 0, 0, body.array(), new byte[0]);
  }

  private void offer(int circuit, long id, Script script) {
    frame(Header.OFFER, circuit, (int) script.edgy(), numbers(id), new byte[0]);
  }

  private void pull(int circuit, long id, Script script) {
    frame(Header.PULL, circuit, (int) script.edgy(), numbers(id, script.edgy()), new byte[0]);
  }

  /** It returns no credit, so the victim has no reason to refuse it. */
  private void demand(int circuit, Script script) {
    frame(Header.DEMAND, circuit, 0, numbers(script.edgy(), 0), new byte[0]);
  }

  void toggleReading() {
    reading = !reading;
    inWorker(LinkHandler::onWritable);
  }

  void frame(int kind, int flags, int type, byte[] front, byte[] data) {
    header(kind, flags, type, front, data.length, sum(data));
    write(data);
  }

  private void bundle(int circuit, byte[] body) {
    ByteBuffer header = ByteBuffer.allocate(Bundle.HEADER_BYTES).order(LITTLE_ENDIAN);
    Bundle.writeHeader(header, 0, circuit, body.length, sum(body));
    write(header.array());
    write(body);
  }

  private void header(
      int kind, int flags, int type, byte[] front, int dataLength, int dataChecksum) {
    ByteBuffer out =
        ByteBuffer.allocate(Header.BYTES + front.length)
            .order(LITTLE_ENDIAN)
            .put(Header.BYTES, front);
    Header header = new Header().reset(kind, flags, type);
    header.frontLength = front.length;
    header.frontChecksum = sum(front);
    header.dataLength = dataLength;
    header.dataChecksum = dataChecksum;
    header.write(out, 0, checksum);
    write(out.array());
  }

  ByteBuffer lastHeard(int kind) {
    return heard.getOrDefault(kind, ByteBuffer.allocate(0)).duplicate();
  }

  private int sum(byte[] bytes) {
    return checksum.of(ByteBuffer.wrap(bytes), 0, bytes.length);
  }

  private void write(byte[] bytes) {
    inWorker(
        handler -> handler.onBytes(ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN), 0, bytes.length));
  }

  private void inWorker(Consumer<LinkHandler> event) {
    Internals.post(
        victim.messenger,
        () -> {
          if (link != null) {
            event.accept(link);
          }
        });
    Internals.step(victim.messenger);
  }

  @Override
  public String scheme() {
    return "rogue";
  }

  @Override
  public int rank() {
    return 0;
  }

  @Override
  public Transport open(TransportContext context) {
    return given -> {
      host = given;
      return this;
    };
  }

  @Override
  public InetSocketAddress listen(InetSocketAddress address) {
    return address;
  }

  @Override
  public void stopListening(InetSocketAddress bound) {}

  /** Only the newest link hears anything. */
  @Override
  public Link dial(InetSocketAddress remote, int workerHint, LinkHandler handler) {
    link = handler;
    Internals.post(
        victim.messenger,
        () -> {
          if (link == handler) {
            handler.onOpen();
          }
        });
    RegionFuzz.Keys keys = new RegionFuzz.Keys();
    return new Link() {
      @Override
      public DirectAccess directAccess() {
        return keys;
      }

      @Override
      public void write(Pieces pieces) {
        if (pieces.count() == 1 && pieces.length(0) >= Header.BYTES) {
          ByteBuffer frame = ByteBuffer.allocate(pieces.length(0)).put(pieces.select(0));
          heard.put(frame.get(0) & 0xFF, frame.position(Header.BYTES).slice());
        }
        pieces.consume(reading ? Long.MAX_VALUE : 0);
      }

      @Override
      public InetSocketAddress remoteAddress() {
        return ADDRESS;
      }

      @Override
      public void close() {
        link = link == handler ? null : link;
        keys.close();
      }
    };
  }

  @Override
  public int poll(long nowNanos) {
    return 0;
  }

  @Override
  public long prepareToSleep(long nowNanos) {
    return 0;
  }

  @Override
  public Waiter waiter() {
    return null;
  }

  @Override
  public void close() {}
}
