package org.cuttle.internal.message;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Releases what a handle holds, if the garbage collector finds the handle unreachable before the
 * application has closed it. Any thread may call it.
 *
 * <p>It uses a {@link Cleaner}, whose thread keeps each registered action reachable until the
 * action has run. If the action were an object of one of Cuttle's classes, it would keep Cuttle's
 * class loader reachable. The loader would in turn keep any unclosed handle that a static field
 * leads to, and so neither the handle nor the loader would ever be collected. The action is
 * therefore made of the JDK's classes alone, and has only a weak reference to the code that does
 * the release.
 */
public final class Reclaimer {
  /** Unlike a thread of Cuttle's own making, the JDK's holds no application's class loader. */
  private static final Cleaner CLEANER = Cleaner.create();

  private static final MethodHandle RUN_REFERENT = findRunReferent();

  /** Keeps each slot for as long as Cuttle's classes are loaded, unless it is discarded. */
  private static final Set<Slot> SLOTS = ConcurrentHashMap.newKeySet();

  /** Making a slot's action takes over a microsecond, so slots are used again. */
  private static final Queue<Slot> SPARE_SLOTS = new ArrayBlockingQueue<>(1024);

  private final Runnable release;
  private final Slot slot;
  private final Cleaner.Cleanable registration;

  private Reclaimer(Object handle, Runnable release) {
    this.release = release;
    this.slot = Slot.take();
    this.registration = CLEANER.register(handle, slot.action);
  }

  /**
   * Arranges for {@code release} to run once {@code handle} is unreachable. {@code release} must
   * not refer to the handle.
   */
  public static Reclaimer watch(Object handle, Runnable release) {
    try {
      Reclaimer reclaimer = new Reclaimer(handle, release);
      reclaimer.slot.user.set(reclaimer);
      return reclaimer;
    } finally {
      Reference.reachabilityFence(handle);
    }
  }

  /**
   * Keeps the release from running. The handle must stay reachable until this has returned. Later
   * calls do nothing.
   */
  public void cancel() {
    if (slot.user.compareAndSet(this, null)) {
      registration.clean(); // This runs the slot, which is empty now.
      slot.giveBack();
    }
  }

  /** Returns the equivalent of {@code reference -> ((Runnable) reference.get()).run()}. */
  private static MethodHandle findRunReferent() {
    MethodHandles.Lookup lookup = MethodHandles.publicLookup();
    try {
      return MethodHandles.filterReturnValue(
          lookup
              .findVirtual(Reference.class, "get", methodType(Object.class))
              .asType(methodType(Runnable.class, Reference.class)),
          lookup.findVirtual(Runnable.class, "run", methodType(void.class)));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("The JDK lacks Reference.get or Runnable.run", e);
    }
  }

  /** An action for the cleaner, and the one reclaimer that it serves at present. */
  private static final class Slot implements Runnable {
    final AtomicReference<@Nullable Reclaimer> user = new AtomicReference<>();
    final Runnable action =
        MethodHandleProxies.asInterfaceInstance(
            Runnable.class, RUN_REFERENT.bindTo(new WeakReference<>(this)));

    static Slot take() {
      Slot slot = SPARE_SLOTS.poll();
      if (slot == null) {
        slot = new Slot();
        SLOTS.add(slot);
      }
      return slot;
    }

    void giveBack() {
      if (!SPARE_SLOTS.offer(this)) {
        SLOTS.remove(this);
      }
    }

    @Override
    public void run() {
      Reclaimer lost = user.getAndSet(null);
      if (lost != null) {
        giveBack();
        lost.release.run();
      }
    }
  }
}
