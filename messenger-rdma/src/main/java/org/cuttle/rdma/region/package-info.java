/** The memory that is registered with a device. */
package org.cuttle.rdma.region;
