package org.cuttle.grpc;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;

/**
 * A client's call, driven by hand. Only its first onReady is traced, since how many follow depends
 * on timing.
 */
final class Caller extends Trace {
  final ClientCall<String, String> call;
  final Semaphore ready = new Semaphore(0);
  volatile Metadata headers;
  volatile Metadata trailers;
  volatile Status status;
  volatile Runnable onHeaders = () -> {};

  Caller(
      Channel channel,
      MethodDescriptor<String, String> method,
      CallOptions options,
      Metadata metadata) {
    call = channel.newCall(method, options);
    call.start(
        new ClientCall.Listener<>() {
          private boolean wasReady;

          @Override
          public void onReady() {
            if (!wasReady) {
              add("ready");
            }
            wasReady = true;
            ready.release();
          }

          @Override
          public void onHeaders(Metadata received) {
            headers = received;
            add("headers");
            onHeaders.run();
          }

          @Override
          public void onMessage(String message) {
            if (message.equals("throw")) {
              throw new IllegalStateException("as the test asks");
            }
            add(nameOf(message));
          }

          @Override
          public void onClose(Status received, Metadata last) {
            status = received;
            trailers = last;
            add("close " + received.getCode());
          }
        },
        metadata);
  }

  @Override
  String describe() {
    return super.describe() + " whose status is " + status;
  }

  Caller request(int messages) {
    call.request(messages);
    return this;
  }

  /** Sends these, and half-closes. */
  Caller sendLast(String... messages) {
    Stream.of(messages).forEach(call::sendMessage);
    call.halfClose();
    return this;
  }
}
