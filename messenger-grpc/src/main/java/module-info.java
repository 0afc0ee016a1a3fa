/** gRPC's channels and servers, over Cuttle. */
module org.cuttle.grpc {
  requires static org.jspecify;
  requires com.google.common;
  requires io.grpc.internal;
  requires transitive io.grpc;
  requires transitive org.cuttle;

  exports org.cuttle.grpc;

  provides io.grpc.ManagedChannelProvider with
      org.cuttle.grpc.provider.CuttleChannelProvider;
  provides io.grpc.NameResolverProvider with
      org.cuttle.grpc.provider.CuttleSchemeProvider;
}
