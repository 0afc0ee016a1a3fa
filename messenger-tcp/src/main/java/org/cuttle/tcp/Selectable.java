package org.cuttle.tcp;

/** What is attached to a selection key. */
interface Selectable {
  void onReady(int readyOps);
}
