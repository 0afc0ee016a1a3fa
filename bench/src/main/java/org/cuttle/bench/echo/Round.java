package org.cuttle.bench.echo;

/** One measurement. Processor time and garbage are for each echo, at both ends together. */
record Round(
    double rate,
    double cpuNanos,
    double garbageBytes,
    double p50Micros,
    double p99Micros,
    double p999Micros) {}
