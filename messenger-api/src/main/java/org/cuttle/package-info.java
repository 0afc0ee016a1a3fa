/** The messenger's API. Start with {@link org.cuttle.Messenger}. */
@NullMarked
package org.cuttle;

import org.jspecify.annotations.NullMarked;
