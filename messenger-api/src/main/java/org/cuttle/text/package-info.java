/** Text from outside, made safe to print. */
@NullMarked
package org.cuttle.text;

import org.jspecify.annotations.NullMarked;
