package org.cuttle.internal.engine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.agrona.concurrent.IdleStrategy;
import org.cuttle.internal.runtime.Locality;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.internal.telemetry.Warnings;
import org.cuttle.memory.os.Libc;
import org.jspecify.annotations.Nullable;

/**
 * Pins a messenger's workers to processors, and no other thread. Pinning only helps speed, so if
 * the system refuses it, that is logged and is not an error. Any thread may call it, except where a
 * method says otherwise.
 *
 * <p>On Linux a new thread inherits its creator's processors, and almost anything that a worker
 * does can create one: giving an executor a task, completing a future, or unparking a virtual
 * thread. So a worker drops its pin whenever it constructs a thread, and takes the pin again at the
 * end of that pass. It learns of the construction through an {@link InheritableThreadLocal}.
 *
 * <p>Threads that inherit no thread-locals, such as the common pool's, are constructed unnoticed. A
 * watcher finds those shortly afterwards, and gives them the process's processors.
 */
public final class Pinning {
  private static final long WATCH_INTERVAL_MILLIS = 200;
  private static final String THREADS = "/proc/self/task";

  /** The main thread has the process's id, and its processors are those that taskset shows. */
  private static final int MAIN_THREAD = (int) ProcessHandle.current().pid();

  private static final InheritableThreadLocal<@Nullable Pin> PIN =
      new InheritableThreadLocal<>() {
        /** The JDK calls this on the creating thread, from the new thread's constructor. */
        @Override
        protected @Nullable Pin childValue(@Nullable Pin creators) {
          if (creators != null) {
            creators.drop();
          }
          return null;
        }
      };

  private final List<BitSet> masks;
  private final Warnings warnings;
  private final CountDownLatch closed = new CountDownLatch(1);

  private Pinning(List<Integer> cpus, Warnings warnings) {
    this.masks = cpus.stream().map(Pinning::maskOf).toList();
    this.warnings = warnings;
  }

  /** Called before the workers start. With no {@code cpus}, it pins nothing. */
  public static Pinning start(String name, List<Integer> cpus, Warnings warnings) {
    Pinning pinning = new Pinning(cpus, warnings);
    if (!cpus.isEmpty() && Libc.isAvailable()) {
      Set<String> before = listThreads();
      Thread.ofPlatform()
          .daemon()
          .name("cuttle-" + name + "-unpinner")
          .start(() -> pinning.watch(before));
    }
    return pinning;
  }

  /** Pins the calling worker, and returns what its loop must use in place of {@code idle}. */
  public IdleStrategy pinWorker(int index, IdleStrategy idle) {
    if (masks.isEmpty()) {
      return idle;
    }
    Pin pin = new Pin(masks.get(index % masks.size()), idle);
    pin.take();
    PIN.set(pin);
    return pin;
  }

  /** Called once every worker has stopped. */
  public void close() {
    closed.countDown();
  }

  private void watch(Set<String> before) {
    Set<String> known = before;
    try {
      for (boolean last = false; !last; ) {
        last = closed.await(WATCH_INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
        Set<String> now = listThreads();
        for (String thread : now) {
          if (!known.contains(thread)) {
            unpinIfInherited(thread);
          }
        }
        known = now.isEmpty() ? known : now;
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Unpins a new thread that has inherited a worker's pin. A thread whose name starts with
   * "cuttle-" is left alone, since it may be a worker of any messenger, and pinned on purpose.
   */
  private void unpinIfInherited(String thread) {
    int id = Integer.parseInt(thread);
    try {
      if (masks.contains(Libc.affinity(id))
          && !Files.readString(Path.of(THREADS, thread, "comm"), ISO_8859_1)
              .startsWith("cuttle-")) {
        Libc.setAffinity(id, Libc.affinity(MAIN_THREAD));
      }
    } catch (IOException threadHasEnded) {
      // Nothing is left to unpin.
    }
  }

  /**
   * Returns the ids of the process's threads, or an empty set if they cannot be listed just now, as
   * when descriptors have run out.
   */
  private static Set<String> listThreads() {
    String[] ids = new File(THREADS).list();
    return ids == null ? Set.of() : Set.copyOf(List.of(ids));
  }

  private static BitSet maskOf(int cpu) {
    BitSet mask = new BitSet();
    mask.set(cpu);
    return mask;
  }

  /** One worker's pin. Only that worker may use it. */
  private final class Pin implements IdleStrategy {
    private final BitSet mask;
    private final IdleStrategy idle;
    private boolean held;
    private boolean dropped;

    Pin(BitSet mask, IdleStrategy idle) {
      this.mask = mask;
      this.idle = idle;
    }

    void take() {
      dropped = false;
      try {
        Locality.checkAllowed();
        Libc.setAffinity(Libc.CURRENT_THREAD, mask);
        held = true;
      } catch (IOException e) {
        warn(" is not pinned to CPU " + mask.nextSetBit(0), e);
      }
    }

    void drop() {
      if (held && !isConstructingVirtualThread()) {
        try {
          Libc.setAffinity(Libc.CURRENT_THREAD, Libc.affinity(MAIN_THREAD));
          held = false;
          dropped = true;
        } catch (IOException e) {
          warn(" starts a thread that is pinned with it", e);
        }
      }
    }

    @Override
    public void idle(int workCount) {
      if (dropped) {
        take();
      }
      idle.idle(workCount);
    }

    @Override
    public void idle() {
      idle(0);
    }

    @Override
    public void reset() {
      idle.reset();
    }

    /**
     * A virtual thread has no processors of its own, and a worker may construct one for each burst
     * of messages. Dropping the pin that often would keep moving the worker off an isolated CPU.
     */
    private static boolean isConstructingVirtualThread() {
      return StackWalker.getInstance(StackWalker.Option.DROP_METHOD_INFO)
          .walk(
              frames ->
                  frames
                      .limit(8)
                      .anyMatch(
                          frame -> frame.getClassName().equals("java.lang.BaseVirtualThread")));
    }

    private void warn(String what, IOException cause) {
      held = false; // The logger may construct a thread too.
      warnings.warn(
          Warning.NOT_PINNED, Thread.currentThread().getName() + what + ": " + cause.getMessage());
    }
  }
}
