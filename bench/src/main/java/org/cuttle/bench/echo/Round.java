package org.cuttle.bench.echo;

/**
 * The result of one round of measurement. Processor time and garbage are for one echo, and add up
 * both ends.
 */
record Round(
    double rate,
    double cpuNanos,
    double garbageBytes,
    double p50Micros,
    double p99Micros,
    double p999Micros) {}
