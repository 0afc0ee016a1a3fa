/** What the two ends of an RDMA link say to each other, apart from the link's own bytes. */
package org.cuttle.rdma.wire;
