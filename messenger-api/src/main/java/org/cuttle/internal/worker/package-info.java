/** The worker's loop, and the ways in which work reaches it. */
package org.cuttle.internal.worker;
