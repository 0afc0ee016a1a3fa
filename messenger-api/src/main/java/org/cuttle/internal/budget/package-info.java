/** The limits on what a messenger holds, and the queues of those who wait for room. */
package org.cuttle.internal.budget;
