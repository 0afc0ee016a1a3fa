package org.cuttle.rdma;

import java.io.IOException;
import org.cuttle.metrics.Counter;
import org.cuttle.rdma.verbs.Verbs;
import org.cuttle.rdma.wire.ConnectParameters;
import org.cuttle.transport.Driver;
import org.cuttle.transport.Incoming;
import org.cuttle.transport.Link;
import org.cuttle.transport.LinkHandler;
import org.jspecify.annotations.Nullable;

/**
 * A peer's request for a link, on its way from the worker that listens to the worker that will own
 * the link. A connection id cannot be migrated away from an event channel while another thread
 * reads that channel. So the listening worker first moves the id to a channel that nobody reads,
 * {@code parking}, and the owning worker takes it from there. With only one worker, {@code parking}
 * is null.
 */
record ConnectRequest(Verbs.Id id, ConnectParameters offer, Verbs.@Nullable Channel parking)
    implements Incoming {

  static void handOver(RdmaDriver driver, Verbs.Event event) {
    Verbs.Id id = event.id();
    Verbs.Channel parking = null;
    try {
      ConnectParameters offer = ConnectParameters.decode(event.privateData());
      if (driver.transport.context.workers() > 1) {
        parking = driver.transport.verbs.openChannel();
        id.migrate(parking);
      }
      driver.host.accept(offer.workerHint(), new ConnectRequest(id, offer, parking));
    } catch (IOException e) {
      driver.host.reportRefusal(
          Counter.STRANGERS_REFUSED, id.remoteAddress().toString(), String.valueOf(e.getMessage()));
      refuse(id, parking, String.valueOf(e.getMessage()));
    }
  }

  @Override
  public Link open(Driver chosen, LinkHandler handler) throws IOException {
    RdmaDriver driver = (RdmaDriver) chosen;
    RdmaLink link = new RdmaLink(driver, id, id.remoteAddress(), Driver.ANY_WORKER, offer, handler);
    try {
      if (parking != null) {
        id.migrate(driver.channel);
      }
      link.enlist();
    } catch (IOException e) {
      refuse(id, parking, String.valueOf(e.getMessage()));
      throw e;
    }
    if (parking != null) {
      parking.close();
    }
    driver.route(id, link);
    return link;
  }

  @Override
  public void discard() {
    refuse(id, parking, "it is not taking links");
  }

  private static void refuse(Verbs.Id id, Verbs.@Nullable Channel parking, String cause) {
    id.reject(ConnectParameters.encodeRefusal(cause));
    id.destroy();
    if (parking != null) {
      parking.close();
    }
  }
}
