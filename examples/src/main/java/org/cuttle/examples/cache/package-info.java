/** A cache of pages that a client fills and reads with puts and gets, on a published region. */
@NullMarked
package org.cuttle.examples.cache;

import org.jspecify.annotations.NullMarked;
