/** A replicated object store: the pattern for a service that is built on calls. */
@NullMarked
package org.cuttle.examples.store;

import org.jspecify.annotations.NullMarked;
