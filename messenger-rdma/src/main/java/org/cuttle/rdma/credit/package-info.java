/**
 * Flow control: which peer may fill how many of a shared receive queue's buffers. It does no I/O.
 */
package org.cuttle.rdma.credit;
