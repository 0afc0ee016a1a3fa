package org.cuttle.internal.message;

import java.lang.ref.Reference;
import java.util.List;
import java.util.Map;
import org.cuttle.Message;
import org.cuttle.Payload;
import org.cuttle.Priority;
import org.cuttle.internal.frame.Header;
import org.cuttle.internal.session.Circuits;
import org.cuttle.internal.session.MessageDescriptor;
import org.jspecify.annotations.Nullable;

/**
 * The methods of a {@link Message} that read it: its type, priority, front, data and context. A
 * subclass supplies the contents, and decides for how long and on which threads they are valid.
 */
public abstract class MessageView implements Message {
  private static final List<Priority> BY_LEVEL =
      List.of(Priority.LOW, Priority.NORMAL, Priority.URGENT);

  private @Nullable Payload front;
  private @Nullable Payload data;

  /** Returns the contents, or throws if the message is no longer valid. */
  public abstract MessageDescriptor descriptor();

  /** Returns a number that differs for each message that this object stands for. */
  protected abstract long serial();

  /** Returns whether a request has been answered. */
  protected abstract boolean isAnswered();

  /**
   * Says that the bytes may from now on be read by code that has no reference to this object. They
   * must then stay valid until the message is closed, even if this object becomes unreachable.
   */
  protected void keepUntilClosed() {}

  @Override
  public final int type() {
    return descriptor().type;
  }

  @Override
  public final Priority priority() {
    return BY_LEVEL.get(Circuits.priorityOf(descriptor().circuit));
  }

  @Override
  public final Payload front() {
    Payload made = front;
    if (made == null) {
      made = new PayloadView(this, true);
      front = made;
    }
    return made;
  }

  @Override
  public final Payload data() {
    Payload made = data;
    if (made == null) {
      made = new PayloadView(this, false);
      data = made;
    }
    return made;
  }

  @Override
  public final boolean isRequest() {
    return descriptor().kind == Header.REQUEST;
  }

  @Override
  public final boolean isStream() {
    return descriptor().opensStream();
  }

  @Override
  public final Map<String, String> context() {
    try {
      return descriptor().context();
    } finally {
      Reference.reachabilityFence(this);
    }
  }
}
