/** Reference-counted memory for messages, and the allocator that it comes from. */
package org.cuttle.internal.buffer;
