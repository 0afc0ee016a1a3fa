/** The command-line options that several programs share. */
@NullMarked
package org.cuttle.examples.options;

import org.jspecify.annotations.NullMarked;
