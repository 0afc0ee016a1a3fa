/**
 * The services that connections and groups are built on: what one worker offers, and what all
 * workers share.
 */
package org.cuttle.internal.runtime;
