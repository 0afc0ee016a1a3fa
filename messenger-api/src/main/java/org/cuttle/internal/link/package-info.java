/** Turns a transport's byte stream into frames, and runs a session over it. */
package org.cuttle.internal.link;
