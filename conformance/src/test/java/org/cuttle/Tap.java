package org.cuttle;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.InvocationTargetException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Reservation;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/**
 * A transport that captures every byte that its accepted links receive. It gives no landing, and
 * copies what lands in a reservation, so none pass it by.
 */
final class Tap implements TransportProvider {
  private final TransportProvider tapped;
  private final StringBuilder captured = new StringBuilder();

  /** The handler of the link that was accepted last. */
  volatile LinkHandler handler;

  Tap(TransportProvider tapped) {
    this.tapped = tapped;
  }

  synchronized String captured() {
    return captured.toString();
  }

  @Override
  public String scheme() {
    return tapped.scheme();
  }

  @Override
  public int rank() {
    return tapped.rank();
  }

  @Override
  public Transport open(TransportContext context) throws IOException {
    Transport transport = tapped.open(context);
    return host ->
        transport.newDriver(
            intercept(
                DriverHost.class,
                host,
                (method, arguments) -> {
                  if (method.equals("accept")) {
                    arguments[1] =
                        intercept(Incoming.class, (Incoming) arguments[1], this::onIncoming);
                  }
                }));
  }

  private void onIncoming(String method, Object[] arguments) {
    if (method.equals("open")) {
      handler = (LinkHandler) arguments[1];
      arguments[1] = intercept(LinkHandler.class, handler, this::onHandler);
    }
  }

  private void onHandler(String method, Object[] arguments) {
    if (method.equals("onBytes")) {
      capture(
          ((ByteBuffer) arguments[0])
              .duplicate()
              .clear()
              .slice((int) arguments[1], (int) arguments[2]));
    }
  }

  private Reservation watch(Reservation place) {
    MemorySegment region = place.region().memory();
    AtomicLong next = new AtomicLong(place.address() - region.address());
    return intercept(
        Reservation.class,
        place,
        (method, arguments) -> {
          if (method.equals("onLanded")) {
            int length = (int) arguments[0];
            capture(region.asSlice(next.getAndAdd(length), length).asByteBuffer());
          }
        });
  }

  private synchronized void capture(ByteBuffer bytes) {
    captured.append(StandardCharsets.ISO_8859_1.decode(bytes));
  }

  private <T> T intercept(Class<T> type, T target, BiConsumer<String, Object[]> before) {
    return intercept(
        type,
        target,
        before,
        result -> result instanceof Reservation place ? watch(place) : result);
  }

  /** Returns a stand-in that may change each call's arguments, and then its result. */
  static <T> T intercept(
      Class<T> type, T target, BiConsumer<String, Object[]> before, UnaryOperator<Object> after) {
    return type.cast(
        java.lang.reflect.Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (_, method, arguments) -> {
              before.accept(method.getName(), arguments);
              try {
                return method.getName().equals("landing")
                    ? null
                    : after.apply(method.invoke(target, arguments));
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }
}
