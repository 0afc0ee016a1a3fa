/** Compares Cuttle with other libraries at echoing messages. */
@NullMarked
package org.cuttle.bench.echo;

import org.jspecify.annotations.NullMarked;
