/** Multicast groups and their datagrams. */
package org.cuttle.internal.group;
