package org.cuttle;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.function.BiConsumer;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.LinkHandler;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/**
 * A transport that captures every byte that its accepted links receive. It gives no landing, so
 * none pass it by.
 */
final class Tap implements TransportProvider {
  private final TransportProvider tapped;
  private final StringBuilder captured = new StringBuilder();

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
      arguments[1] = intercept(LinkHandler.class, (LinkHandler) arguments[1], this::onHandler);
    }
  }

  private synchronized void onHandler(String method, Object[] arguments) {
    if (method.equals("onBytes")) {
      captured.append(
          StandardCharsets.ISO_8859_1.decode(
              ((ByteBuffer) arguments[0])
                  .duplicate()
                  .clear()
                  .slice((int) arguments[1], (int) arguments[2])));
    }
  }

  private static <T> T intercept(Class<T> type, T target, BiConsumer<String, Object[]> before) {
    return type.cast(
        java.lang.reflect.Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (_, method, arguments) -> {
              before.accept(method.getName(), arguments);
              return switch (method.getName()) {
                case "landing", "lease" -> null;
                case "takesReservations" -> false;
                default -> method.invoke(target, arguments);
              };
            }));
  }
}
