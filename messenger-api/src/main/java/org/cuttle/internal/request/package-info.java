/** The calls that this end has made, from the request until the reply or the failure. */
@NullMarked
package org.cuttle.internal.request;

import org.jspecify.annotations.NullMarked;
