package org.cuttle.bench.ipc;

import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.ImageFragmentAssembler;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.FragmentHandler;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One end of {@link IpcBenchmark} on Aeron's IPC, with exclusive publications and its largest
 * frames. The server's thread invokes the media driver. A message that is larger than a frame is
 * reassembled from its fragments.
 */
final class AeronIpc implements IpcEnd {
  private static final int TO_SERVER = 1;
  private static final int TO_CLIENT = 2;
  private static final int FRAGMENT_BUDGET = 256;

  /** The smallest that takes a message of 1 MiB. */
  private static final int TERM_BYTES = 8 << 20;

  /** The driver and the conductor get a turn once in this many polls. */
  private static final int POLLS_PER_DUTY = 16;

  private final @Nullable MediaDriver driver;
  private final Aeron aeron;
  private final Subscription in;
  private final ExclusivePublication out;
  private final UnsafeBuffer message;
  private final FragmentHandler assembler = new ImageFragmentAssembler(this::onMessage, 0, true);
  private long answers;
  private long polls;

  /** With no {@code server} it is one. */
  AeronIpc(int size, @Nullable String server) {
    Aeron.Context context =
        new Aeron.Context().useConductorAgentInvoker(true).preTouchMappedMemory(true);
    if (server == null) {
      driver =
          MediaDriver.launchEmbedded(
              new MediaDriver.Context()
                  .threadingMode(ThreadingMode.INVOKER)
                  .dirDeleteOnStart(true)
                  .dirDeleteOnShutdown(true)
                  .termBufferSparseFile(false)
                  .ipcTermBufferLength(TERM_BYTES)
                  .ipcMtuLength(63 * 1024)
                  .clientLivenessTimeoutNs(TimeUnit.MINUTES.toNanos(1))
                  .publicationUnblockTimeoutNs(TimeUnit.MINUTES.toNanos(2)));
      context
          .aeronDirectoryName(driver.aeronDirectoryName())
          .driverAgentInvoker(driver.sharedAgentInvoker());
    } else {
      driver = null;
      context.aeronDirectoryName(server);
    }
    aeron = Aeron.connect(context);
    in = aeron.addSubscription("aeron:ipc", server == null ? TO_SERVER : TO_CLIENT);
    out = aeron.addExclusivePublication("aeron:ipc", server == null ? TO_CLIENT : TO_SERVER);
    message =
        new UnsafeBuffer(ByteBuffer.allocateDirect(server == null ? Math.min(size, 64) : size));
  }

  @Override
  public String address() {
    return aeron.context().aeronDirectoryName();
  }

  @Override
  public boolean send(boolean wantsAnswer) {
    message.putByte(0, (byte) (wantsAnswer ? 1 : 0));
    return out.offer(message) > 0;
  }

  @Override
  public int poll() {
    if (polls++ % POLLS_PER_DUTY == 0) {
      doDuties();
    }
    return in.poll(assembler, FRAGMENT_BUDGET);
  }

  @Override
  public long answers() {
    return answers;
  }

  @Override
  public void close() {
    aeron.close();
    if (driver != null) {
      driver.close();
    }
  }

  private void onMessage(
      DirectBuffer buffer, int offset, int length, io.aeron.logbuffer.Header header) {
    if (driver == null) {
      answers++;
    } else if (buffer.getByte(offset) == 1) {
      while (!send(false)) {
        doDuties();
      }
    }
  }

  private void doDuties() {
    if (driver != null) {
      driver.sharedAgentInvoker().invoke();
    }
    aeron.conductorAgentInvoker().invoke();
  }
}
