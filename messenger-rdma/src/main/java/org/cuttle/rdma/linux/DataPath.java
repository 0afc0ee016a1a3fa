package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import org.cuttle.rdma.verbs.Abi;

/**
 * Calls the post and poll functions of the device's provider library. In the verbs header,
 * functions such as {@code ibv_post_send} are inline and so have no symbol to link to. This class
 * therefore calls through the function pointers in {@code ibv_context.ops}, as the inline functions
 * do. No call is linked as critical, because Soft-RoCE makes system calls inside them. Any thread
 * may call it.
 */
@SuppressWarnings("restricted")
final class DataPath {
  private static final MethodHandle POST =
      Linker.nativeLinker()
          .downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG));
  private static final MethodHandle POLL =
      Linker.nativeLinker()
          .downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_LONG));
  private static final MethodHandle NOTIFY =
      Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT));

  private static final MethodHandle ALLOCATE_MEMORY_WINDOW =
      Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_INT));
  private static final MethodHandle FREE_MEMORY_WINDOW =
      Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG));

  private DataPath() {}

  static MemorySegment function(long context, int offset) {
    return MemorySegment.ofAddress(Libraries.pointerAt(context + offset));
  }

  static int post(MemorySegment function, long queue, long requests, long refusedOut) {
    try {
      return (int) POST.invokeExact(function, queue, requests, refusedOut);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  static int poll(MemorySegment function, long cq, int count, long completions) {
    try {
      return (int) POLL.invokeExact(function, cq, count, completions);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  static int requestNotification(MemorySegment function, long cq) {
    try {
      return (int) NOTIFY.invokeExact(function, cq, 0);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  static long allocateMemoryWindow(MemorySegment function, long domain) {
    try {
      return (long) ALLOCATE_MEMORY_WINDOW.invokeExact(function, domain, Abi.IBV_MW_TYPE_2);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  static int freeMemoryWindow(MemorySegment function, long memoryWindow) {
    try {
      return (int) FREE_MEMORY_WINDOW.invokeExact(function, memoryWindow);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }
}
