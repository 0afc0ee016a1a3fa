/** Views of a running engine and of its host, for people and for JMX. */
package org.cuttle.internal.diagnostics;
