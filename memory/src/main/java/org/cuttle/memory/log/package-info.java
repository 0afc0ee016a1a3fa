/** Chooses the logging back end for all of Cuttle's modules. Not API. */
@NullMarked
package org.cuttle.memory.log;

import org.jspecify.annotations.NullMarked;
