package org.cuttle.rdma.region;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.cuttle.rdma.verbs.Verbs;
import org.jspecify.annotations.Nullable;

/**
 * The registrations of one messenger's memory with one device, and what that device was found to
 * support. The send Cluster and the receive Cluster are registered with no remote access, so no
 * peer can read or write either of them directly. Any thread may use it.
 */
public final class DeviceRegistration {
  /** How many buffers a link has on a device with no shared receive queues. */
  public static final int OWN_BUFFERS = 8;

  public final Verbs.Device device;
  public final Verbs.Domain domain;
  public final Verbs.Region send;
  public final RegistrationCache bulk;
  public final CopyLog copies = new CopyLog();
  public final boolean sharesReceives;
  public final boolean confinesMemoryWindows;

  /**
   * Whether the inline data that a queue pair is granted is real. mana grants any amount, and then
   * reads each piece by its key like any other. No trial shows that without failing a link.
   */
  public final boolean sendsInline;

  /** The receive Cluster past its read buffers. One device at most has it. */
  private final Verbs.@Nullable Region receive;

  private final MemorySegment receiveMemory;
  private volatile boolean memoryWindowsWork;

  /** How many drivers and slabs have it. {@link Registrations} guards it. */
  int users;

  /**
   * Takes over {@code domain} unless it throws. It registers {@code receiveMemory} unless that is
   * empty.
   */
  DeviceRegistration(
      Verbs.Device device,
      Verbs.Domain domain,
      boolean sharesReceives,
      MemorySegment sendMemory,
      MemorySegment receiveMemory,
      LockedMemory locked,
      BackgroundTasks background)
      throws IOException {
    this.device = device;
    this.domain = domain;
    this.sharesReceives = sharesReceives;
    this.confinesMemoryWindows = device.confinesMemoryWindows();
    this.sendsInline = !device.driver().equals("mana");
    this.receiveMemory = receiveMemory;
    this.bulk = new RegistrationCache(domain, locked, background, copies);
    this.memoryWindowsWork = canMakeMemoryWindow(domain);
    this.receive =
        receiveMemory.byteSize() == 0 ? null : domain.register(receiveMemory, Verbs.Access.WRITE);
    try {
      this.send = domain.register(sendMemory, Verbs.Access.READ);
    } catch (IOException e) {
      if (receive != null) {
        receive.deregister();
      }
      throw e;
    }
  }

  /** bnxt_re claims memory windows that only the kernel can have, so one is tried. */
  public static boolean canMakeMemoryWindow(Verbs.Domain domain) {
    Verbs.MemoryWindow trial = domain.hasMemoryWindows() ? domain.createMemoryWindow() : null;
    if (trial != null) {
      trial.destroy();
    }
    return trial != null;
  }

  /** irdma claims shared receive queues for the E810, which has none, so one is tried. */
  public static boolean canMakeSharedQueue(Verbs.Domain domain) {
    if (domain.maxSharedReceives() == 0) {
      return false;
    }
    try {
      domain.createSharedQueue(1).destroy();
      return true;
    } catch (IOException refused) {
      return false;
    }
  }

  public boolean hasMemoryWindows() {
    return memoryWindowsWork;
  }

  /**
   * Soft-RoCE runs a binding again when it resends the packets before it, and the second run fails
   * the queue pair. On a lossy path that would break link after link.
   */
  public void onBindingFailed() {
    memoryWindowsWork = false;
    copies.report(
        CopyLog.Cause.BINDING_FAILED,
        device.name()
            + " failed to bind a memory window, so its memory windows are no longer used. Soft-RoCE does that when packets are lost.");
  }

  /**
   * Returns the registration that covers an address in the receive Cluster, if this device has one.
   */
  public Verbs.@Nullable Region receiveRegionAt(long address) {
    return address >= receiveMemory.address()
            && address < receiveMemory.address() + receiveMemory.byteSize()
        ? receive
        : null;
  }

  Verbs.@Nullable Region receiveRegion() {
    return receive;
  }

  /** Every queue pair must have been destroyed. */
  void close() {
    bulk.close();
    send.deregister();
    if (receive != null) {
      receive.deregister();
    }
    domain.close();
  }
}
