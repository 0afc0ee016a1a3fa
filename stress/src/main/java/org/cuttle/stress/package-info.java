/** jcstress tests of the lock-free parts. Run them with scripts/stress. */
@NullMarked
package org.cuttle.stress;

import org.jspecify.annotations.NullMarked;
