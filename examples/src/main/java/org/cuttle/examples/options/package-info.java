/** The command-line options that several programs have in common. */
@NullMarked
package org.cuttle.examples.options;

import org.jspecify.annotations.NullMarked;
