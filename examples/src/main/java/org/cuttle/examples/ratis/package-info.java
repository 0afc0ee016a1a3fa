/** Apache Ratis on Cuttle. Start with {@link org.cuttle.examples.ratis.CuttleRpcType}. */
@NullMarked
package org.cuttle.examples.ratis;

import org.jspecify.annotations.NullMarked;
