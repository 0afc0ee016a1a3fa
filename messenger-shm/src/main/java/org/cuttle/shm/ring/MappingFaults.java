package org.cuttle.shm.ring;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Makes a fault on mapped memory surface at a known place. A peer can truncate a ring's file, and
 * the next access to the mapping then faults. The JVM survives that: it skips the access, and
 * throws {@link InternalError} at the thread's next safepoint poll. That poll could come much
 * later, after bytes that were never copied have been used, so {@link #check} forces one. Any
 * thread may call it.
 */
public final class MappingFaults {
  /**
   * It is not final, so that the compiler cannot inline the call and drop the poll at its return.
   */
  @SuppressWarnings({"FieldCanBeFinal", "NonFinalStaticField"})
  private static MethodHandle nothing = MethodHandles.empty(MethodType.methodType(void.class));

  private MappingFaults() {}

  /** Throws the {@link InternalError} now, if this thread has one coming. */
  public static void check() {
    try {
      nothing.invokeExact();
    } catch (Error e) {
      throw e;
    } catch (Throwable e) {
      throw new AssertionError(e);
    }
  }
}
