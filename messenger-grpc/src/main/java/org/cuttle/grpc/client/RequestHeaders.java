package org.cuttle.grpc.client;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Attributes;
import io.grpc.CallCredentials;
import io.grpc.CallOptions;
import io.grpc.Deadline;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.SecurityLevel;
import io.grpc.Status;
import java.util.EnumSet;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.cuttle.grpc.call.SharedThreads;
import org.cuttle.grpc.call.TransportAttributes;
import org.cuttle.grpc.wire.Part.Headers;
import org.jspecify.annotations.Nullable;

/**
 * Makes one call's headers, with what its credentials add. Any thread may call it, but only one at
 * a time.
 */
final class RequestHeaders {
  private static final Metadata.Key<String> USER_AGENT =
      Metadata.Key.of("user-agent", Metadata.ASCII_STRING_MARSHALLER);

  /** gRPC keeps these codes for services, so credentials may not fail a call with one. */
  private static final Set<Status.Code> SERVICES_CODES =
      EnumSet.of(
          Status.Code.OK,
          Status.Code.INVALID_ARGUMENT,
          Status.Code.NOT_FOUND,
          Status.Code.ALREADY_EXISTS,
          Status.Code.FAILED_PRECONDITION,
          Status.Code.ABORTED,
          Status.Code.OUT_OF_RANGE,
          Status.Code.DATA_LOSS);

  private final CuttleChannel channel;
  private final MethodDescriptor<?, ?> method;
  private final CallOptions options;
  private final Metadata metadata;
  private final String encoding;
  private final @Nullable Deadline deadline;
  private @Nullable CallCredentials unapplied;

  RequestHeaders(
      CuttleChannel channel,
      MethodDescriptor<?, ?> method,
      CallOptions options,
      Metadata metadata,
      String encoding,
      @Nullable Deadline deadline) {
    this.channel = channel;
    this.method = method;
    this.options = options;
    this.metadata = metadata;
    this.encoding = encoding;
    this.deadline = deadline;
    this.unapplied = options.getCredentials();
    if (channel.settings.userAgent() != null) {
      metadata.discardAll(USER_AGENT);
      metadata.put(USER_AGENT, channel.settings.userAgent());
    }
  }

  Metadata metadata() {
    return metadata;
  }

  /**
   * Returns false if there are none left to apply. Otherwise one of the callbacks follows, perhaps
   * at once.
   */
  boolean applyCredentials(
      ChannelConnection connection, Runnable onApplied, Consumer<Status> onFailed) {
    CallCredentials credentials = unapplied;
    if (credentials == null) {
      return false;
    }
    unapplied = null;
    CallCredentials.MetadataApplier applier =
        new CallCredentials.MetadataApplier() {
          private final AtomicBoolean used = new AtomicBoolean();

          @Override
          public void apply(Metadata added) {
            if (used.getAndSet(true)) {
              throw new IllegalStateException("apply() or fail() already called");
            }
            metadata.merge(added);
            onApplied.run();
          }

          @Override
          public void fail(Status status) {
            used.set(true);
            onFailed.accept(
                SERVICES_CODES.contains(status.getCode())
                    ? Status.INTERNAL.withDescription(
                        "Inappropriate status code from control plane: "
                            + status.getCode()
                            + " "
                            + status.getDescription())
                    : status);
          }
        };
    try {
      credentials.applyRequestMetadata(
          new Request(connection.attributes()), SharedThreads.CALLBACKS, applier);
    } catch (Throwable e) {
      onFailed.accept(
          Status.UNAUTHENTICATED
              .withDescription("Credentials should use fail() instead of throwing exceptions")
              .withCause(e));
    }
    return true;
  }

  /** The time-out is what is left now. */
  Headers build() {
    long timeoutNanos =
        deadline == null ? Headers.NO_TIMEOUT : Math.max(0, deadline.timeRemaining(NANOSECONDS));
    return new Headers(
        method.getFullMethodName(),
        authority(),
        timeoutNanos,
        encoding,
        channel.acceptedEncodings,
        metadata);
  }

  private String authority() {
    return Objects.requireNonNullElse(options.getAuthority(), channel.authority());
  }

  private final class Request extends CallCredentials.RequestInfo {
    private final Attributes transport;

    Request(Attributes transport) {
      this.transport = transport;
    }

    @Override
    public MethodDescriptor<?, ?> getMethodDescriptor() {
      return method;
    }

    @Override
    public CallOptions getCallOptions() {
      return options;
    }

    @Override
    public SecurityLevel getSecurityLevel() {
      return TransportAttributes.securityOf(transport);
    }

    @Override
    public String getAuthority() {
      return authority();
    }

    @Override
    public Attributes getTransportAttrs() {
      return transport;
    }
  }
}
