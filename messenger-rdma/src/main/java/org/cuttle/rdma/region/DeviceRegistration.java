package org.cuttle.rdma.region;

import java.io.IOException;
import org.cuttle.memory.MemoryManager;
import org.cuttle.rdma.verbs.Verbs;

/**
 * A messenger's memory as one device knows it. No peer can reach either of the two Clusters. Any
 * thread may use it.
 */
public record DeviceRegistration(
    Verbs.Device device,
    Verbs.Domain domain,
    Verbs.Region receive,
    Verbs.Region send,
    RegistrationCache bulk) {
  public static DeviceRegistration open(Verbs.Device device, MemoryManager memory)
      throws IOException {
    Verbs.Domain domain = device.openDomain();
    Verbs.Region receive = null;
    try {
      receive = domain.register(memory.receive().segment(), Verbs.Access.WRITE);
      Verbs.Region send = domain.register(memory.send().segment(), Verbs.Access.READ);
      return new DeviceRegistration(device, domain, receive, send, new RegistrationCache(domain));
    } catch (IOException e) {
      if (receive != null) {
        receive.deregister();
      }
      domain.close();
      throw e;
    }
  }

  /** Every queue pair must have been destroyed. */
  public void close() {
    bulk.close();
    send.deregister();
    receive.deregister();
    domain.close();
  }
}
