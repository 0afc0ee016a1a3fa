/** A Raft group on Cuttle, with a process for each server. */
@NullMarked
package org.cuttle.examples.ratis;

import org.jspecify.annotations.NullMarked;
