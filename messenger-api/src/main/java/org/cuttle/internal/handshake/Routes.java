package org.cuttle.internal.handshake;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import org.cuttle.internal.runtime.SlowRoutes;
import org.cuttle.internal.worker.Timer;
import org.jspecify.annotations.Nullable;

/**
 * Decides which routes one connection should try, and in what order. It knows the peer's devices,
 * which of them this lane prefers, and which have failed lately. It does no I/O. Only the
 * connection's worker may use it.
 */
final class Routes {
  /** A path that has failed is left alone for this long, doubling each time it fails again. */
  static final long FIRST_HOLD_DOWN_NANOS = 1_000_000_000;

  /** A link that lasts this long clears its path's record. */
  static final long MAX_HOLD_DOWN_NANOS = 60_000_000_000L;

  private static final int MAX_ADDRESSES = 8;

  /** A worse transport waits for this many of the peer's other devices at most. */
  private static final int MAX_AWAITED_PATHS = 2;

  /**
   * A way over the best transport: to the address that the application gave, or to one of the
   * peer's other devices.
   */
  static final class Path {
    final @Nullable InetSocketAddress learnt;
    private long holdDownNanos;
    private long heldDownUntilNanos;

    Path(@Nullable InetSocketAddress learnt) {
      this.learnt = learnt;
    }
  }

  /** Those that may reach the peer, best first. */
  private List<String> schemes;

  /** Those better than the link's on which the peer listens too. */
  private List<String> betterSchemes = List.of();

  private final SlowRoutes slow;
  private final int lane;
  private final Path given = new Path(null);
  private List<InetSocketAddress> resolved = List.of();

  /** The one that this lane prefers comes first. */
  private List<Path> paths = List.of(given);

  /** The path that the link is on, unless it is on a worse transport or there is none. */
  private @Nullable Path current;

  private long currentSinceNanos;
  private boolean mayImprove;

  /**
   * Chooses what is better than the link, again if the schemes change. Null while there is no link.
   */
  private @Nullable Runnable rankLink;

  Routes(List<String> schemes, SlowRoutes slow, int lane) {
    this.schemes = schemes;
    this.slow = slow;
    this.lane = lane;
  }

  String bestScheme() {
    return schemes.getFirst();
  }

  boolean hasFallback() {
    return schemes.size() > 1;
  }

  void onResolved(List<InetAddress> addresses, int port, List<String> reaching) {
    boolean changed = !schemes.equals(reaching);
    schemes = reaching;
    if (changed && rankLink != null) {
      rankLink.run();
    }
    resolved =
        addresses.stream()
            .limit(MAX_ADDRESSES)
            .map(each -> new InetSocketAddress(each, port))
            .toList();
  }

  /** Returns the routes for a session that has no link, best first. */
  List<Route> toAnywhere(long nowNanos) {
    List<Route> routes =
        over(paths.stream().filter(path -> nowNanos >= path.heldDownUntilNanos).toList());
    if (!hasFallback()) {
      routes =
          over(
              paths.stream()
                  .sorted(Comparator.comparing(path -> nowNanos < path.heldDownUntilNanos))
                  .toList());
    }
    int awaited =
        (int) Math.min(MAX_AWAITED_PATHS, routes.stream().filter(Route::isLearnt).count());
    for (int rank = 1; rank < schemes.size(); rank++) {
      for (int i = 0; i < resolved.size(); i++) {
        routes.add(new Route(schemes.get(rank), resolved.get(i), awaited + rank + i, null));
      }
    }
    return slowOnesLast(routes, nowNanos);
  }

  /** Returns the routes that are better than the link's and may be tried now. */
  List<Route> toSomewhereBetter(long nowNanos) {
    List<Route> routes =
        over(betterPaths().stream().filter(path -> nowNanos >= path.heldDownUntilNanos).toList());
    // A transport between the best and the link's is tried whenever the best is.
    for (String scheme : routes.isEmpty() ? List.<String>of() : betterSchemes) {
      if (!scheme.equals(bestScheme())) {
        routes.add(new Route(scheme, resolved.getFirst(), routes.size(), null));
      }
    }
    return slowOnesLast(routes, nowNanos);
  }

  /** Returns when a better route may next be tried, or {@link Timer#NEVER}. */
  long nextImprovementNanos() {
    return betterPaths().stream()
        .mapToLong(path -> path.heldDownUntilNanos)
        .min()
        .orElse(Timer.NEVER);
  }

  /**
   * Takes the peer's devices. With this lane's number they decide which it prefers; lane 0 keeps to
   * the given address.
   */
  void learn(List<InetSocketAddress> devices) {
    InetSocketAddress dialled = resolved.getFirst();
    List<Path> all = new ArrayList<>();
    boolean givenIsDevice = false;
    for (InetSocketAddress device : devices) {
      if (resolved.contains(device)) {
        givenIsDevice = true;
      } else if (device.getPort() == dialled.getPort()
          && device.getAddress().getClass() == dialled.getAddress().getClass()) {
        all.add(
            paths.stream()
                .filter(path -> device.equals(path.learnt))
                .findFirst()
                .orElseGet(() -> new Path(device)));
      }
    }
    if (givenIsDevice || current == given) {
      all.addFirst(given);
    }
    Collections.rotate(all, -lane);
    if (!all.contains(given)) {
      all.add(given);
    }
    paths = List.copyOf(all);
  }

  /**
   * Notes the session's new link. {@code route} is null if the peer dialled it, and that end then
   * chooses the device.
   */
  void onLinked(String scheme, @Nullable Route route, Predicate<String> mayWork, long nowNanos) {
    currentSinceNanos = nowNanos;
    rankLink = () -> rank(scheme, route, mayWork);
    rankLink.run();
    if (route != null) {
      slow.forget(route.scheme(), route.address().getAddress());
    }
  }

  void onLinkLost(long nowNanos) {
    rankLink = null;
    if (current != null) {
      if (nowNanos - currentSinceNanos >= MAX_HOLD_DOWN_NANOS) {
        current.holdDownNanos = 0;
      }
      holdDown(current, nowNanos);
      current = null;
    }
  }

  /**
   * A route has failed or been overtaken. One that never answered is remembered for the whole
   * messenger.
   */
  void onFailed(Route route, boolean silent, long nowNanos) {
    if (route.path() != null && nowNanos >= route.path().heldDownUntilNanos) {
      holdDown(route.path(), nowNanos);
    }
    if (silent) {
      slow.remember(route.scheme(), route.address().getAddress(), nowNanos);
    }
  }

  private void rank(String scheme, @Nullable Route route, Predicate<String> mayWork) {
    boolean onBest = scheme.equals(bestScheme());
    current = route != null ? route.path() : onBest ? given : null;
    betterSchemes =
        schemes.stream().takeWhile(each -> !each.equals(scheme)).filter(mayWork).toList();
    mayImprove = onBest ? route != null && mayWork.test(scheme) : !betterSchemes.isEmpty();
  }

  private List<Path> betterPaths() {
    return !mayImprove || current == paths.getFirst()
        ? List.of()
        : current == null ? paths : paths.subList(0, 1);
  }

  private List<Route> over(List<Path> chosen) {
    List<Route> routes = new ArrayList<>();
    for (Path path : chosen) {
      for (InetSocketAddress address : path.learnt == null ? resolved : List.of(path.learnt)) {
        routes.add(new Route(bestScheme(), address, routes.size(), path));
      }
    }
    return routes;
  }

  private List<Route> slowOnesLast(List<Route> routes, long nowNanos) {
    int last = routes.stream().mapToInt(Route::headStarts).max().orElse(0) + 1;
    List<Route> quick = new ArrayList<>();
    List<Route> late = new ArrayList<>();
    for (Route route : routes) {
      if (slow.contains(route.scheme(), route.address().getAddress(), nowNanos)) {
        late.add(route.after(last + route.headStarts()));
      } else {
        quick.add(route);
      }
    }
    quick.addAll(late);
    int first = quick.stream().mapToInt(Route::headStarts).min().orElse(0);
    return quick.stream().map(route -> route.after(route.headStarts() - first)).toList();
  }

  private static void holdDown(Path path, long nowNanos) {
    path.holdDownNanos =
        Math.clamp(path.holdDownNanos * 2, FIRST_HOLD_DOWN_NANOS, MAX_HOLD_DOWN_NANOS);
    path.heldDownUntilNanos = nowNanos + path.holdDownNanos;
  }
}
