/** Send and receive queues, and the work requests in them. */
package org.cuttle.rdma.queue;
