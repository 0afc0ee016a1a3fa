/** A ping that checks and times its echoes, and the pong that sends them. */
@NullMarked
package org.cuttle.examples.ping;

import org.jspecify.annotations.NullMarked;
