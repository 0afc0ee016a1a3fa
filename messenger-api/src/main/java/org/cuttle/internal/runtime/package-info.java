/**
 * The services that connections and groups are built on. {@link
 * org.cuttle.internal.runtime.WorkerContext} gathers those that each worker has for itself, and
 * {@link org.cuttle.internal.runtime.MessengerContext} those that all of a messenger's workers have
 * in common.
 */
package org.cuttle.internal.runtime;
