package org.cuttle.rdma.queue;

import java.util.concurrent.atomic.AtomicInteger;
import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.cuttle.metrics.Counter;

/**
 * Numbers one completion queue's work requests, and records each post and completion as a Flight
 * Recorder event. A reader matches a post to its completion by the queue's id and the request's
 * number. Only its worker may use it.
 */
public final class WorkTrace {

  public static final String RECEIVE = "receive";

  private static final boolean AVAILABLE = ModuleLayer.boot().findModule("jdk.jfr").isPresent();
  private static final AtomicInteger LAST_QUEUE = new AtomicInteger();

  private final int queue = LAST_QUEUE.incrementAndGet();
  private long lastNumber;

  /** Until something starts Flight Recorder, the event classes are not even loaded. */
  public static boolean isOn() {
    return AVAILABLE && FlightRecorder.isInitialized() && Posted.PROBE.isEnabled();
  }

  long nextNumber() {
    return ++lastNumber;
  }

  void posted(long number, String operation, int bytes, int chainLength, boolean signalled) {
    Posted event = new Posted();
    event.queue = queue;
    event.number = number;
    event.operation = operation;
    event.bytes = bytes;
    event.chainLength = chainLength;
    event.signalled = signalled;
    event.commit();
  }

  public void completed(long number, String operation, int bytes, int status, int vendorError) {
    Completed event = new Completed();
    event.queue = queue;
    event.number = number;
    event.operation = operation;
    event.bytes = bytes;
    event.status = status;
    event.vendorError = vendorError;
    event.commit();
  }

  static void queueChanged(int queuePair, boolean stopped, Counter reason) {
    QueueChanged event = new QueueChanged();
    event.queuePair = queuePair;
    event.stopped = stopped;
    event.reason = reason.name();
    event.commit();
  }

  @Name("org.cuttle.WorkPosted")
  @Category("Cuttle")
  @StackTrace(false)
  static final class Posted extends Event {
    static final Posted PROBE = new Posted();

    int queue;
    long number;
    String operation = "";
    int bytes;
    int chainLength;
    boolean signalled;
  }

  @Name("org.cuttle.WorkCompleted")
  @Category("Cuttle")
  @StackTrace(false)
  static final class Completed extends Event {
    int queue;
    long number;
    String operation = "";

    /** Of a receive. A device does not report the length of a send. */
    int bytes;

    int status;
    int vendorError;
  }

  @Name("org.cuttle.QueueChanged")
  @Category("Cuttle")
  @StackTrace(false)
  static final class QueueChanged extends Event {
    int queuePair;
    boolean stopped;
    String reason = "";
  }
}
