package org.cuttle.examples.grpc;

import io.grpc.stub.StreamObserver;
import io.grpc.testing.protobuf.SimpleRequest;
import io.grpc.testing.protobuf.SimpleResponse;
import io.grpc.testing.protobuf.SimpleServiceGrpc;
import java.util.StringJoiner;
import java.util.function.Consumer;

/** An ordinary gRPC service, which knows nothing of Cuttle. */
final class EchoService extends SimpleServiceGrpc.SimpleServiceImplBase {
  @Override
  public void unaryRpc(SimpleRequest request, StreamObserver<SimpleResponse> out) {
    out.onNext(response(request.getRequestMessage()));
    out.onCompleted();
  }

  /** Joins the words. */
  @Override
  public StreamObserver<SimpleRequest> clientStreamingRpc(StreamObserver<SimpleResponse> out) {
    StringJoiner words = new StringJoiner(" ");
    return observer(
        words::add,
        () -> {
          out.onNext(response(words.toString()));
          out.onCompleted();
        });
  }

  /** Splits the words. */
  @Override
  public void serverStreamingRpc(SimpleRequest request, StreamObserver<SimpleResponse> out) {
    for (String word : request.getRequestMessage().split(" ", -1)) {
      out.onNext(response(word));
    }
    out.onCompleted();
  }

  @Override
  public StreamObserver<SimpleRequest> bidiStreamingRpc(StreamObserver<SimpleResponse> out) {
    return observer(text -> out.onNext(response(text)), out::onCompleted);
  }

  private static SimpleResponse response(String text) {
    return SimpleResponse.newBuilder().setResponseMessage(text).build();
  }

  private static StreamObserver<SimpleRequest> observer(Consumer<String> onText, Runnable onEnd) {
    return new StreamObserver<>() {
      @Override
      public void onNext(SimpleRequest request) {
        onText.accept(request.getRequestMessage());
      }

      @Override
      public void onError(Throwable cancelled) {}

      @Override
      public void onCompleted() {
        onEnd.run();
      }
    };
  }
}
