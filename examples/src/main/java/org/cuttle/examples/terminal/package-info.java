/** Shows a program's progress, on a terminal or in a log. */
@NullMarked
package org.cuttle.examples.terminal;

import org.jspecify.annotations.NullMarked;
