package org.cuttle.examples.ratis;

/**
 * The name that {@link org.cuttle.ratis.CuttleRpcType} has in release 0.1.0, and so in settings
 * that were written for that.
 */
public final class CuttleRpcType extends org.cuttle.ratis.CuttleRpcType {}
