package org.cuttle.transport.fault;

import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import org.cuttle.internal.settings.Providers;
import org.cuttle.transport.BulkRegion;
import org.cuttle.transport.Driver;
import org.cuttle.transport.DriverHost;
import org.cuttle.transport.Transport;
import org.cuttle.transport.TransportContext;
import org.cuttle.transport.TransportProvider;
import org.jspecify.annotations.Nullable;

/**
 * Makes a transport unreliable, to test what an application does about it. Breaks, delays and
 * silence apply to the bytes that the messenger with the wrapped transport receives, and not to
 * those that it sends. Any thread may change the faults at any time.
 *
 * {@snippet :
 * Faults faults = new Faults(42).breakOneIn(1000).delay(Duration.ofMillis(5));
 * Messenger.builder("test").transport(faults.wrap("tcp"));
 * }
 */
public final class Faults {
  private final SplittableRandom random;
  private final Set<FaultyLink> links = new LinkedHashSet<>();
  private int breakOneIn;
  private long maxDelayNanos;
  private long breakAfterBytes = -1;
  private long breaks;
  private volatile boolean refusing;
  private volatile boolean silent;

  /** Starts with no faults. One seed gives one sequence of random choices. */
  public Faults(long seed) {
    random = new SplittableRandom(seed);
  }

  /** Returns {@code provider} with these faults. Pass it to the builder's {@code transport}. */
  public TransportProvider wrap(TransportProvider provider) {
    return new TransportProvider() {
      @Override
      public String scheme() {
        return provider.scheme();
      }

      @Override
      public String groupScheme() {
        return provider.groupScheme();
      }

      @Override
      public int rank() {
        return provider.rank();
      }

      @Override
      public boolean mayReach(InetAddress host) {
        return provider.mayReach(host);
      }

      @Override
      public @Nullable BulkRegion allocate(long bytes) throws IOException {
        return provider.allocate(bytes);
      }

      @Override
      public Transport open(TransportContext context) throws IOException {
        Transport transport = provider.open(context);
        return new Transport() {
          @Override
          public Driver newDriver(DriverHost host) throws IOException {
            return new FaultyDriver(Faults.this, transport, host);
          }

          @Override
          public List<InetAddress> deviceAddresses() {
            return transport.deviceAddresses();
          }
        };
      }
    };
  }

  /** Wraps the transport on the class path that has this scheme, such as {@code tcp}. */
  public TransportProvider wrap(String scheme) {
    for (TransportProvider provider : Providers.find()) {
      if (provider.scheme().equals(scheme)) {
        return wrap(provider);
      }
    }
    throw new IllegalArgumentException("No transport has the scheme " + scheme);
  }

  /** Breaks the link, at a random byte, on one read in {@code reads}. 0 turns that off. */
  public synchronized Faults breakOneIn(int reads) {
    breakOneIn = reads;
    return this;
  }

  /** Breaks a link once, when exactly this many more bytes have been received. */
  public synchronized Faults breakAfter(long bytes) {
    breakAfterBytes = bytes;
    return this;
  }

  /** Breaks every link that is open now. */
  public synchronized Faults breakAll() {
    links.forEach(FaultyLink::doom);
    return this;
  }

  /** Holds each read back for a random time of up to {@code most}, keeping the order. */
  public synchronized Faults delay(Duration most) {
    maxDelayNanos = most.toNanos();
    return this;
  }

  /** Sets whether new links fail, whichever end dials. */
  public Faults refuse(boolean refusing) {
    this.refusing = refusing;
    return this;
  }

  /**
   * Sets whether links silently drop all that they receive, as if a firewall were in the way. A
   * link that has dropped a byte stays silent even after this is turned off, because a link must
   * not skip bytes and go on.
   */
  public Faults silence(boolean silent) {
    this.silent = silent;
    return this;
  }

  /** Returns how many links have been broken. */
  public synchronized long breaks() {
    return breaks;
  }

  synchronized boolean isDelaying() {
    return maxDelayNanos > 0;
  }

  boolean isRefusing() {
    return refusing;
  }

  boolean isSilent() {
    return silent;
  }

  synchronized void add(FaultyLink link) {
    links.add(link);
  }

  synchronized void remove(FaultyLink link, boolean broken) {
    breaks += links.remove(link) && broken ? 1 : 0;
  }

  /**
   * Returns how many of the next {@code length} bytes arrive before a break, or -1 for no break.
   */
  synchronized int breakPoint(int length) {
    if (breakAfterBytes >= 0) {
      long left = breakAfterBytes;
      breakAfterBytes = left <= length ? -1 : left - length;
      return left <= length ? (int) left : -1;
    }
    return breakOneIn > 0 && random.nextInt(breakOneIn) == 0 ? random.nextInt(length + 1) : -1;
  }

  synchronized long nextDelayNanos() {
    return maxDelayNanos <= 0 ? 0 : random.nextLong(maxDelayNanos);
  }
}
