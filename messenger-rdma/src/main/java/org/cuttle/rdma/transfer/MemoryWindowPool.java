package org.cuttle.rdma.transfer;

import java.util.ArrayDeque;
import org.cuttle.rdma.region.DeviceRegistration;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * The idle memory windows of one queue group, which any of the group's links may take. Making a
 * memory window is a system call, so they are kept for reuse. Only its worker may use it.
 */
public final class MemoryWindowPool {
  private static final int MAX_IDLE = 1024;

  private final DeviceRegistration device;
  private final ArrayDeque<MemoryWindow> idle = new ArrayDeque<>();

  public MemoryWindowPool(DeviceRegistration device) {
    this.device = device;
  }

  /** Returns null if the device has none, or none left. */
  @Nullable MemoryWindow take() {
    if (!device.hasMemoryWindows()) {
      return null;
    }
    if (!idle.isEmpty()) {
      return idle.removeLast();
    }
    Verbs.MemoryWindow made = device.domain.createMemoryWindow();
    return made == null ? null : new MemoryWindow(made);
  }

  /** Takes back a memory window that is shut. */
  void giveBack(MemoryWindow memoryWindow) {
    if (memoryWindow.isReusable() && idle.size() < MAX_IDLE) {
      idle.add(memoryWindow);
    } else {
      memoryWindow.destroy();
    }
  }

  public void destroy() {
    idle.forEach(MemoryWindow::destroy);
  }
}
