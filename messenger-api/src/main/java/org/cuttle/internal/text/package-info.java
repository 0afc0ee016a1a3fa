/** Text from outside, made safe to print. */
package org.cuttle.internal.text;
