/**
 * The messenger's API, and the connection logic behind it. Start with {@link org.cuttle.Messenger}.
 */
@NullMarked
package org.cuttle;

import org.jspecify.annotations.NullMarked;
