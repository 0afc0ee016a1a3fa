/** Where all of Cuttle's modules log. */
@NullMarked
package org.cuttle.memory.log;

import org.jspecify.annotations.NullMarked;
