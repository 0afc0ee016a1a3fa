/** A messenger's settings, and how they are read from text and shown as text. */
package org.cuttle.internal.settings;
