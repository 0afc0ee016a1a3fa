/**
 * Settings as text: the lines of a file, and the spellings of values. It knows no setting by name.
 */
@NullMarked
package org.cuttle.config;

import org.jspecify.annotations.NullMarked;
