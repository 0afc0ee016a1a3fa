package org.cuttle;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.util.concurrent.atomic.AtomicInteger;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;

/** A transport whose drivers throw from {@code poll} as often as they are told to. */
final class BrokenDriver implements TransportProvider {
  final AtomicInteger failuresLeft = new AtomicInteger();

  private final TransportProvider provider;

  BrokenDriver(TransportProvider provider) {
    this.provider = provider;
  }

  @Override
  public String scheme() {
    return provider.scheme();
  }

  @Override
  public int rank() {
    return provider.rank();
  }

  @Override
  public Transport open(TransportContext context) throws IOException {
    Transport transport = provider.open(context);
    return host -> {
      Driver driver = transport.newDriver(host);
      return (Driver)
          Proxy.newProxyInstance(
              Driver.class.getClassLoader(),
              new Class<?>[] {Driver.class},
              (_, method, arguments) -> {
                if (method.getName().equals("poll")
                    && failuresLeft.getAndUpdate(left -> Math.max(0, left - 1)) > 0) {
                  throw new LinkageError("broken on purpose");
                }
                return method.invoke(driver, arguments);
              });
    };
  }
}
