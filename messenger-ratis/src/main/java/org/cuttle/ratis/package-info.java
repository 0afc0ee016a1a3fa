/** Apache Ratis on Cuttle. Start with {@link org.cuttle.ratis.CuttleRpcType}. */
@NullMarked
package org.cuttle.ratis;

import org.jspecify.annotations.NullMarked;
