/** Assembles a messenger from its parts, runs its workers, and shuts it down. */
package org.cuttle.internal.engine;
