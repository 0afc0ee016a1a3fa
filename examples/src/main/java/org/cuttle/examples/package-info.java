/** The programs behind the launcher. They use the public API alone. */
@NullMarked
package org.cuttle.examples;

import org.jspecify.annotations.NullMarked;
