package org.cuttle.transport;

/**
 * The place for some of a link's bytes that arrive out of line, while later bytes go on arriving.
 * Only its worker may use it.
 */
public interface Reservation extends Lease {
  /**
   * That many more of its bytes are there, counted from its start, and no device can change them.
   * It may call the application, so it is called only where a {@link LinkHandler} may be.
   */
  void onLanded(int length);
}
