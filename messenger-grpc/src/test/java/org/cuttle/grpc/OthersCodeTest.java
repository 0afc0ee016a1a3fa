package org.cuttle.grpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.opentelemetry.GrpcOpenTelemetry;
import io.grpc.protobuf.services.HealthStatusManager;
import io.grpc.protobuf.services.ProtoReflectionServiceV1;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import io.grpc.reflection.v1.ServerReflectionRequest;
import io.grpc.reflection.v1.ServiceResponse;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.instrumentation.grpc.v1_6.GrpcTelemetry;
import io.opentelemetry.sdk.testing.exporter.InMemoryMetricReader;
import io.opentelemetry.sdk.testing.junit5.OpenTelemetryExtension;
import io.opentelemetry.sdk.trace.data.SpanData;
import java.util.Iterator;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Generated stubs, gRPC's own services and OpenTelemetry, on Netty and on Cuttle alike. */
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.grpc.Ends#all")
@Tag("verbs")
class OthersCodeTest extends GrpcRig {
  @RegisterExtension
  static final OpenTelemetryExtension TELEMETRY = OpenTelemetryExtension.create();

  private static final HealthCheckRequest OVERALL = HealthCheckRequest.getDefaultInstance();

  private final HealthStatusManager health = new HealthStatusManager();

  OthersCodeTest(Ends ends) {
    super(ends);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void healthIsCheckedAndWatchedByEveryKindOfStub(boolean direct) throws Exception {
    start(
        builder ->
            builder.addService(health.getHealthService()).executor(direct ? Runnable::run : null),
        builder -> builder.executor(direct ? Runnable::run : null));
    HealthGrpc.HealthBlockingStub blocking = HealthGrpc.newBlockingStub(channel);
    assertThat(blocking.check(OVERALL).getStatus()).isEqualTo(ServingStatus.SERVING);
    assertThat(HealthGrpc.newFutureStub(channel).check(OVERALL).get().getStatus())
        .isEqualTo(ServingStatus.SERVING);
    assertThatThrownBy(
            () -> blocking.check(HealthCheckRequest.newBuilder().setService("other").build()))
        .hasMessageStartingWith("NOT_FOUND");

    Iterator<HealthCheckResponse> watch = blocking.watch(OVERALL);
    assertThat(watch.next().getStatus()).isEqualTo(ServingStatus.SERVING);
    health.enterTerminalState();
    assertThat(watch.next().getStatus()).isEqualTo(ServingStatus.NOT_SERVING);
  }

  @Test
  void reflectionListsTheServices() throws Exception {
    start(
        builder ->
            builder
                .addService(health.getHealthService())
                .addService(ProtoReflectionServiceV1.newInstance()),
        _ -> {});
    var call = ServerReflectionGrpc.newBlockingV2Stub(channel).serverReflectionInfo();
    call.write(ServerReflectionRequest.newBuilder().setListServices("").build());
    assertThat(call.read().getListServicesResponse().getServiceList())
        .extracting(ServiceResponse::getName)
        .contains(HealthGrpc.SERVICE_NAME, ServerReflectionGrpc.SERVICE_NAME);
    call.halfClose();
    assertThat(call.read()).isNull();
  }

  @Test
  void grpcsOwnTelemetryMeasuresBothEnds() throws Exception {
    InMemoryMetricReader metrics = InMemoryMetricReader.create();
    GrpcOpenTelemetry telemetry = GlobalTelemetry.telemetryFor(metrics);
    start(telemetry::configureServerBuilder, telemetry::configureChannelBuilder);
    roundTrip();
    GlobalTelemetry.awaitBothEnds(metrics);
  }

  @Test
  void soDoesItWhenItIsRegisteredGlobally() throws Exception {
    try (Child child = new Child(GlobalTelemetry.class, ends.name())) {
      assertThat(child.readLine()).isEqualTo("measured");
    }
  }

  @Test
  void oneTraceSpansTheClientAndTheServer() throws Exception {
    GrpcTelemetry telemetry = GrpcTelemetry.create(TELEMETRY.getOpenTelemetry());
    start(
        builder ->
            builder
                .addService(health.getHealthService())
                .intercept(telemetry.createServerInterceptor()),
        builder -> builder.intercept(telemetry.createClientInterceptor()));
    HealthGrpc.newBlockingStub(channel).check(OVERALL);
    await(() -> TELEMETRY.getSpans().size() >= 2);
    Map<SpanKind, SpanData> spans =
        TELEMETRY.getSpans().stream().collect(Collectors.toMap(SpanData::getKind, span -> span));
    assertThat(spans.get(SpanKind.SERVER).getParentSpanContext().getSpanId())
        .isEqualTo(spans.get(SpanKind.CLIENT).getSpanId());
    assertThat(spans.get(SpanKind.SERVER).getTraceId())
        .isEqualTo(spans.get(SpanKind.CLIENT).getTraceId());
  }
}
