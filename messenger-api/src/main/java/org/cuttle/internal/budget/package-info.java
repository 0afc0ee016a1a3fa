/**
 * The limits on how much a messenger holds, and the queues of the parties that wait for room.
 * {@link org.cuttle.internal.budget.MemoryLimit}, which is called the <i>ledger</i>, enforces
 * memoryLimit. A {@link org.cuttle.internal.budget.Throttle} limits the received messages that the
 * application has at one time.
 */
package org.cuttle.internal.budget;
