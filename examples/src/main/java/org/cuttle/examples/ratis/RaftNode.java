package org.cuttle.examples.ratis;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.client.RaftClientConfigKeys;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.TransactionContext;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.thirdparty.com.google.protobuf.ByteString;
import org.apache.ratis.util.TimeDuration;
import org.cuttle.Address;
import org.cuttle.examples.process.Processes;
import org.cuttle.ratis.CuttleRpcType;

/** One Ratis server of the {@link RaftDemo}, in a process that ends when its parent does. */
public final class RaftNode {
  static final String READY = "listening on ";

  /** A server's id is this and its place among the addresses. */
  private static final String PREFIX = "s";

  /** What the servers and the client have in common. */
  record Plan(Path directory, long timeoutMillis, String settings, List<Address> addresses) {
    RaftGroup group() {
      return RaftGroup.valueOf(
          RaftGroupId.valueOf(new UUID(0, 1)),
          IntStream.range(0, addresses.size())
              .mapToObj(
                  i ->
                      RaftPeer.newBuilder()
                          .setId(PREFIX + i)
                          .setAddress(
                              new Address("", addresses.get(i).host(), addresses.get(i).port())
                                  .toString())
                          .build())
              .toList());
    }

    RaftProperties properties() {
      RaftProperties properties = new RaftProperties();
      RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType());
      properties.set(CuttleRpcType.SCHEME_KEY, addresses.getFirst().scheme());
      if (!settings.isEmpty()) {
        properties.set(CuttleRpcType.SETTINGS_KEY, settings);
      }
      TimeDuration timeout = TimeDuration.valueOf(timeoutMillis, TimeUnit.MILLISECONDS);
      RaftClientConfigKeys.Rpc.setRequestTimeout(properties, timeout);
      RaftServerConfigKeys.Rpc.setRequestTimeout(properties, timeout);
      RaftServerConfigKeys.Rpc.setTimeoutMin(properties, timeout.multiply(0.1));
      RaftServerConfigKeys.Rpc.setTimeoutMax(properties, timeout.multiply(0.2));
      return properties;
    }
  }

  private RaftNode() {}

  static Process launch(RaftPeerId id, Plan plan) throws IOException {
    List<String> arguments =
        new ArrayList<>(
            List.of(
                id.toString(),
                plan.directory().toString(),
                Long.toString(plan.timeoutMillis()),
                plan.settings()));
    plan.addresses().forEach(each -> arguments.add(each.toString()));
    return Processes.java(
            List.of("--sun-misc-unsafe-memory-access=allow"), RaftNode.class, arguments)
        .start();
  }

  /** Ratis logs each failed call, and this program makes calls fail on purpose. */
  static void quieten() {
    for (String library : List.of("org.apache.ratis", "org.cuttle")) {
      String level = "org.slf4j.simpleLogger.log." + library;
      System.setProperty(level, System.getProperty(level, "off"));
    }
  }

  public static void main(String[] args) {
    quieten();
    Plan plan =
        new Plan(
            Path.of(args[1]),
            Long.parseLong(args[2]),
            args[3],
            Stream.of(args).skip(4).map(Address::parse).toList());
    try {
      RaftPeerId id = RaftPeerId.valueOf(args[0]);
      start(id, plan);
      System.out.println(
          READY + plan.addresses().get(Integer.parseInt(args[0].substring(PREFIX.length()))));
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException | RuntimeException e) {
      System.out.println(e.getMessage());
    }
    Runtime.getRuntime().halt(1);
  }

  private static void start(RaftPeerId id, Plan plan) throws IOException {
    RaftProperties properties = plan.properties();
    Path storage = plan.directory().resolve(id.toString());
    RaftServerConfigKeys.setStorageDir(properties, List.of(storage.toFile()));
    RaftServer server =
        RaftServer.newBuilder()
            .setServerId(id)
            .setGroup(plan.group())
            .setProperties(properties)
            .setStateMachine(new Numbers())
            .setOption(
                Files.exists(storage)
                    ? RaftStorage.StartupOption.RECOVER
                    : RaftStorage.StartupOption.FORMAT)
            .build();
    server.start();
  }

  /** The set of the numbers that have been written. A query returns it. */
  private static final class Numbers extends BaseStateMachine {
    private final BitSet written = new BitSet();

    @Override
    public synchronized CompletableFuture<Message> applyTransaction(TransactionContext write) {
      written.set(
          Integer.parseInt(
              write.getLogEntry().getStateMachineLogEntry().getLogData().toStringUtf8()));
      return super.applyTransaction(write);
    }

    @Override
    public synchronized CompletableFuture<Message> query(Message request) {
      return CompletableFuture.completedFuture(
          Message.valueOf(ByteString.copyFrom(written.toByteArray())));
    }
  }
}
