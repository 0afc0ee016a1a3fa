/**
 * Moves a link's bytes over a queue pair: by sends, or by a rendezvous and one-sided Reads and
 * Writes.
 */
package org.cuttle.rdma.transfer;
