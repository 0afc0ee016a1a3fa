package org.cuttle.rdma.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;
import org.cuttle.rdma.verbs.Abi;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * A type 2 memory window, an {@code ibv_mw}. The functions that allocate and free one are inline in
 * the verbs header, so they are called through the pointers in the device's context.
 */
record LinuxMemoryWindow(Libraries libs, long context, long pointer, int firstKey)
    implements Verbs.MemoryWindow {
  static @Nullable LinuxMemoryWindow create(Libraries libs, long context, long domain) {
    MemorySegment allocate = DataPath.function(context, Abi.CONTEXT_ALLOC_MW);
    long pointer = allocate.address() == 0 ? 0 : DataPath.allocateMemoryWindow(allocate, domain);
    return pointer == 0
        ? null
        : new LinuxMemoryWindow(libs, context, pointer, Libraries.intAt(pointer + Abi.MW_RKEY));
  }

  @Override
  public void noteKey(int key) {
    Libraries.bytesAt(pointer + Abi.MW_RKEY, Integer.BYTES).set(JAVA_INT, 0, key);
  }

  @Override
  public void destroy() {
    libs.checkFreed(
        "ibv_dealloc_mw",
        DataPath.freeMemoryWindow(DataPath.function(context, Abi.CONTEXT_DEALLOC_MW), pointer));
  }
}
