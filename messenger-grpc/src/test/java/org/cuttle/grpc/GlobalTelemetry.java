package org.cuttle.grpc;

import io.grpc.opentelemetry.GrpcOpenTelemetry;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.metrics.SdkMeterProvider;
import io.opentelemetry.sdk.metrics.data.MetricData;
import io.opentelemetry.sdk.testing.exporter.InMemoryMetricReader;
import java.util.List;

/** A program, since gRPC takes a global registration only once, and before its first builder. */
final class GlobalTelemetry extends GrpcRig {
  private GlobalTelemetry(Ends ends) {
    super(ends);
  }

  public static void main(String[] args) throws Exception {
    InMemoryMetricReader metrics = InMemoryMetricReader.create();
    telemetryFor(metrics).registerGlobal();
    GlobalTelemetry rig = new GlobalTelemetry(Ends.valueOf(args[0]));
    rig.start();
    rig.roundTrip();
    awaitBothEnds(metrics);
    rig.allTerminate();
    System.out.println("measured");
  }

  static GrpcOpenTelemetry telemetryFor(InMemoryMetricReader metrics) {
    return GrpcOpenTelemetry.newBuilder()
        .sdk(
            OpenTelemetrySdk.builder()
                .setMeterProvider(SdkMeterProvider.builder().registerMetricReader(metrics).build())
                .build())
        .build();
  }

  /** Waits until both ends have measured one round trip, whose messages have four bytes each. */
  static void awaitBothEnds(InMemoryMetricReader metrics) {
    List<String> sizes =
        List.of(
            "grpc.client.attempt.sent_total_compressed_message_size",
            "grpc.client.attempt.rcvd_total_compressed_message_size",
            "grpc.server.call.sent_total_compressed_message_size",
            "grpc.server.call.rcvd_total_compressed_message_size");
    await(
        () ->
            metrics.collectAllMetrics().stream()
                .filter(
                    each ->
                        each.getHistogramData().getPoints().stream()
                            .anyMatch(point -> point.getSum() == 4))
                .map(MetricData::getName)
                .toList()
                .containsAll(sizes));
  }
}
