package org.cuttle.grpc;

import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.Status;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;

/** A server's call, driven by hand. */
final class Served extends Trace {
  final ServerCall<String, String> call;
  final Metadata headers;
  final Context context = Context.current();
  final Semaphore ready = new Semaphore(0);
  volatile String last;

  final ServerCall.Listener<String> listener =
      new ServerCall.Listener<>() {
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
        public void onMessage(String message) {
          if (message.equals("throw")) {
            throw new IllegalStateException("as the test asks");
          }
          last = message;
          add(Context.current() != Context.ROOT ? nameOf(message) : "a message with no context");
        }

        @Override
        public void onHalfClose() {
          add("half-close");
        }

        @Override
        public void onCancel() {
          add("cancel");
        }

        @Override
        public void onComplete() {
          add("complete");
        }
      };

  Served(ServerCall<String, String> call, Metadata headers) {
    this.call = call;
    this.headers = headers;
  }

  Served request(int messages) {
    call.request(messages);
    return this;
  }

  /** Sends headers, and then these. */
  Served send(String... messages) {
    call.sendHeaders(new Metadata());
    Stream.of(messages).forEach(call::sendMessage);
    return this;
  }

  Served close(Status status) {
    call.close(status, new Metadata());
    return this;
  }
}
