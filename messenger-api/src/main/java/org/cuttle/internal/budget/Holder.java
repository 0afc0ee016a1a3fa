package org.cuttle.internal.budget;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A party that the ledger charges memory to. That is usually one peer's process, with all its
 * connections and lanes, so that a peer cannot get more memory by opening more connections. The
 * messenger itself and its transports are holders too. The ledger's lock guards it, except where a
 * method says otherwise.
 */
public final class Holder {
  final Object key;
  final String name;
  final List<Holding> holdings = new ArrayList<>(0);
  long granted;
  int connections;

  private final AtomicInteger progress = new AtomicInteger();

  Holder(Object key, String name) {
    this.key = key;
    this.name = name;
  }

  /** One of its connections has made progress. Any thread may call it. */
  public void onProgress() {
    progress.incrementAndGet();
  }

  /** Returns a number that changes with each {@link #onProgress}. Any thread may call it. */
  public int progress() {
    return progress.get();
  }
}
