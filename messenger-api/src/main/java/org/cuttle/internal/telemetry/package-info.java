/**
 * What the engine reports of itself: counters, warnings and Flight Recorder events. No code makes a
 * decision from them.
 */
package org.cuttle.internal.telemetry;
