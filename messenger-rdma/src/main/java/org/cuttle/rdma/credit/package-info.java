/**
 * Flow control for receive buffers: how many buffers of a receive queue each peer may fill. This
 * package does no I/O.
 */
package org.cuttle.rdma.credit;
