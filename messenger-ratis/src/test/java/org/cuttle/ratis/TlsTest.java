package org.cuttle.ratis;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.TrustManagerFactory;
import org.apache.ratis.RaftConfigKeys;
import org.apache.ratis.client.RaftClient;
import org.apache.ratis.client.RaftClientConfigKeys;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.conf.RaftProperties;
import org.apache.ratis.grpc.GrpcConfigKeys;
import org.apache.ratis.grpc.GrpcTlsConfig;
import org.apache.ratis.grpc.server.GrpcServices;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.retry.RetryPolicies;
import org.apache.ratis.security.TlsConf;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.RaftServerConfigKeys;
import org.apache.ratis.server.ServerFactory;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.util.NetUtils;
import org.apache.ratis.util.TimeDuration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Clusters whose TLS was set up for Ratis's gRPC transport, and which then select Cuttle. */
class TlsTest {
  /** The ways in which Ratis takes keys and authorities. */
  enum Form {
    FILES,
    OBJECTS,
    MANAGERS
  }

  /** A self-signed certificate, which is its own authority. */
  private record Identity(Path key, Path certificate) {
    static Identity make(String name, String host) throws Exception {
      Identity made = new Identity(keys.resolve(name + ".key"), keys.resolve(name + ".pem"));
      String command =
          "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=%1$s -addext subjectAltName=IP:%2$s -keyout %1$s.key -out %1$s.pem"
              .formatted(name, host);
      assertThat(
              new ProcessBuilder(command.split(" ", -1)).directory(keys.toFile()).start().waitFor())
          .isZero();
      return made;
    }

    GrpcTlsConfig trusting(Identity authority, Form form) throws Exception {
      if (form == Form.FILES) {
        return new GrpcTlsConfig(
            key.toFile(), certificate.toFile(), authority.certificate.toFile(), true);
      }
      PrivateKey secret =
          KeyFactory.getInstance("EC")
              .generatePrivate(
                  new PKCS8EncodedKeySpec(
                      Base64.getMimeDecoder()
                          .decode(Files.readString(key).replaceAll("-----.*", ""))));
      if (form == Form.OBJECTS) {
        return new GrpcTlsConfig(secret, read(), authority.read(), true);
      }
      KeyStore own = KeyStore.getInstance("JKS");
      own.load(null, null);
      own.setKeyEntry("own", secret, new char[0], new X509Certificate[] {read()});
      KeyManagerFactory keyManagers = KeyManagerFactory.getInstance("SunX509");
      keyManagers.init(own, new char[0]);
      KeyStore trusted = KeyStore.getInstance("JKS");
      trusted.load(null, null);
      trusted.setCertificateEntry("authority", authority.read());
      TrustManagerFactory trustManagers = TrustManagerFactory.getInstance("PKIX");
      trustManagers.init(trusted);
      return new GrpcTlsConfig(
          keyManagers.getKeyManagers()[0], trustManagers.getTrustManagers()[0], true);
    }

    GrpcTlsConfig.Builder builder() {
      return GrpcTlsConfig.newBuilder()
          .setPrivateKey(new TlsConf.PrivateKeyConf(key.toFile()))
          .setKeyCertificates(new TlsConf.CertificatesConf(certificate.toFile()))
          .setTrustCertificates(new TlsConf.CertificatesConf(certificate.toFile()))
          .setMutualTls(true);
    }

    private X509Certificate read() throws Exception {
      return (X509Certificate)
          CertificateFactory.getInstance("X.509")
              .generateCertificate(new ByteArrayInputStream(Files.readAllBytes(certificate)));
    }
  }

  @TempDir static Path keys;
  private static Identity member;
  private static Identity stranger;

  @TempDir Path storage;
  private final List<Closeable> opened = new ArrayList<>();
  private final RaftProperties properties = new RaftProperties();
  private RaftGroup group = groupOf(1);

  TlsTest() {
    RaftConfigKeys.Rpc.setType(properties, new CuttleRpcType());
    RaftClientConfigKeys.Rpc.setRequestTimeout(properties, TimeDuration.ONE_MINUTE);
  }

  @BeforeAll
  static void makeIdentities() throws Exception {
    member = Identity.make("member", "127.0.0.1");
    stranger = Identity.make("stranger", "127.0.0.2");
  }

  /** Ratis takes a second to close a server, so they close side by side. */
  @AfterEach
  void closeAll() throws Exception {
    try (ExecutorService closers = Executors.newCachedThreadPool()) {
      List<Callable<Closeable>> tasks = new ArrayList<>();
      for (Closeable each : opened) {
        tasks.add(
            () -> {
              each.close();
              return each;
            });
      }
      for (Future<Closeable> closed : closers.invokeAll(tasks)) {
        closed.get();
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void aClusterCommitsOverTlsAndServesNobodyElse(Form form) throws Exception {
    group = groupOf(3);
    Parameters parameters = general(member.trusting(member, form));
    startServers(parameters);
    RaftClient client =
        open(
            clientWith(parameters)
                .setRetryPolicy(
                    RetryPolicies.retryUpToMaximumCountWithFixedSleep(
                        600, TimeDuration.valueOf(50, MILLISECONDS)))
                .build());
    assertThat(client.io().send(Message.valueOf("secret")).isSuccess()).isTrue();

    assertThat(listGroups(parameters)).containsExactly(group.getGroupId());
    assertThatThrownBy(() -> listGroups(new Parameters())).hasStackTraceContaining("TLS");
    assertThatThrownBy(() -> listGroups(general(stranger.trusting(member, form))))
        .hasStackTraceContaining("TLS");
    assertThatThrownBy(() -> listGroups(general(member.trusting(stranger, form))))
        .hasStackTraceContaining("not from a trusted authority");
  }

  @ParameterizedTest
  @EnumSource
  void aClientChecksThatTheCertificateNamesTheServersHost(Form form) throws Exception {
    Parameters parameters = general(stranger.trusting(stranger, form));
    startServers(parameters);
    assertThatThrownBy(() -> listGroups(parameters))
        .hasStackTraceContaining("No subject alternative names matching IP address 127.0.0.1");
  }

  @Test
  void aClientWithTlsNeverTalksToAServerInTheClear() throws Exception {
    startServers(new Parameters());
    assertThat(listGroups(new Parameters())).containsExactly(group.getGroupId());
    assertThatThrownBy(() -> listGroups(general(member.builder().build())))
        .hasStackTraceContaining("TLS");
  }

  @Test
  void eachEndTakesItsOwnVariantBeforeTheGeneralOne() throws Exception {
    Parameters atServer = general(stranger.builder().build());
    GrpcConfigKeys.Server.setTlsConf(atServer, member.trusting(stranger, Form.OBJECTS));
    GrpcConfigKeys.Client.setTlsConf(atServer, member.trusting(stranger, Form.OBJECTS));
    GrpcConfigKeys.Admin.setTlsConf(atServer, member.trusting(stranger, Form.OBJECTS));
    startServers(atServer);
    Parameters atClient =
        only(GrpcConfigKeys.Client::setTlsConf, stranger.trusting(member, Form.FILES));
    GrpcConfigKeys.Server.setTlsConf(atClient, member.builder().build());
    assertThat(listGroups(atClient)).containsExactly(group.getGroupId());
    assertThatThrownBy(() -> listGroups(new Parameters())).hasStackTraceContaining("TLS");
  }

  @Test
  void theServersVariantAloneSecuresTheWholePort() throws Exception {
    startServers(only(GrpcConfigKeys.Server::setTlsConf, member.builder().build()));
    assertThat(listGroups(general(member.builder().build()))).containsExactly(group.getGroupId());
    assertThatThrownBy(() -> listGroups(new Parameters())).hasStackTraceContaining("TLS");
  }

  @Test
  void aSettingsFileOutranksTheParametersOnlyIfItHasTls() throws Exception {
    Parameters oneWay = general(member.builder().setMutualTls(false).build());
    Path file = Files.writeString(storage.resolve("cuttle.conf"), "workers = 1\n");
    properties.set(CuttleRpcType.SETTINGS_KEY, file.toString());
    assertThatThrownBy(() -> startServers(oneWay)).hasMessageContaining("is not mutual");
    assertThatThrownBy(() -> listGroups(oneWay)).hasMessageContaining("is not mutual");

    Files.writeString(
        file,
        "tlsKey = %s\ntlsCertificate = %2$s\ntlsAuthorities = %2$s\n"
            .formatted(member.key, member.certificate));
    startServers(oneWay);
    assertThat(listGroups(oneWay)).containsExactly(group.getGroupId());
    properties.unset(CuttleRpcType.SETTINGS_KEY);
    assertThatThrownBy(() -> listGroups(new Parameters())).hasStackTraceContaining("TLS");
  }

  @Test
  void whatCuttleCannotHonourIsRefusedWithTheCure() throws Exception {
    assertBothRefuse(general(member.builder().setMutualTls(false).build()), "Turn on mutual TLS");
    assertBothRefuse(
        general(member.builder().setPrivateKey(null).setKeyCertificates(null).build()),
        "has no key");
    assertBothRefuse(
        general(member.builder().setTrustCertificates(null).build()), "names no authorities");
    assertBothRefuse(general(member.builder().setProtocols("TLSv1.2").build()), "Add TLSv1.3");
    assertBothRefuse(
        general(member.builder().setCipherSuites("TLS_AES_256_GCM_SHA384").build()),
        "jdk.tls.server.cipherSuites");
    assertBothRefuse(
        general(member.builder().setKeyManager(new KeyManager() {}).build()),
        "X509ExtendedKeyManager");
    File missing = storage.resolve("missing.pem").toFile();
    assertBothRefuse(general(new GrpcTlsConfig(missing, missing, missing, true)), "missing.pem");
  }

  @Test
  void variantsThatNeedSeveralPortsAreRefused() throws Exception {
    GrpcTlsConfig own = member.builder().build();
    assertBothRefuse(only(GrpcConfigKeys.Admin::setTlsConf, own), "Set raft.grpc.tls.conf");
    assertThatThrownBy(() -> makeServerTransport(only(GrpcConfigKeys.Client::setTlsConf, own)))
        .hasMessageContaining("Set raft.grpc.tls.conf");
    assertThatThrownBy(() -> listGroups(only(GrpcConfigKeys.Server::setTlsConf, own)))
        .hasMessageContaining("Set raft.grpc.tls.conf");

    for (GrpcTlsConfig other :
        List.of(stranger.trusting(member, Form.FILES), member.trusting(stranger, Form.FILES))) {
      Parameters parameters = general(own);
      GrpcConfigKeys.Admin.setTlsConf(parameters, other);
      assertBothRefuse(parameters, "raft.grpc.admin.tls.conf has other keys or authorities");
    }
    Parameters oneWayForClients = general(own);
    GrpcConfigKeys.Client.setTlsConf(
        oneWayForClients, member.builder().setMutualTls(false).build());
    assertBothRefuse(oneWayForClients, "raft.grpc.client.tls.conf is not mutual");
  }

  @Test
  void aCustomizerThatMaySecureTheGrpcServerIsNotSilentlyDropped() {
    Parameters parameters = new Parameters();
    GrpcConfigKeys.Server.setServicesCustomizer(
        parameters, GrpcServices.Customizer.getDefaultInstance());
    assertThatThrownBy(() -> makeServerTransport(parameters))
        .hasMessageContaining("raft.grpc.server.services.customizer");
  }

  private void assertBothRefuse(Parameters parameters, String words) {
    assertThatThrownBy(() -> makeServerTransport(parameters)).hasMessageContaining(words);
    assertThatThrownBy(() -> open(clientWith(parameters).build())).hasMessageContaining(words);
  }

  /** Does what building a server does, without the two seconds for which Ratis tries again. */
  private void makeServerTransport(Parameters parameters) {
    RaftServer server =
        (RaftServer)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {RaftServer.class},
                (_, method, _) -> method.getName().equals("getProperties") ? properties : null);
    open(ServerFactory.cast(new CuttleRpcType().newFactory(parameters)).newRaftServerRpc(server));
  }

  private void startServers(Parameters parameters) throws IOException {
    for (RaftPeer peer : group.getPeers()) {
      RaftProperties own = new RaftProperties(properties);
      RaftServerConfigKeys.setStorageDir(
          own, List.of(storage.resolve(peer.getId().toString()).toFile()));
      open(RaftServer.newBuilder()
              .setServerId(peer.getId())
              .setGroup(group)
              .setStateMachine(new BaseStateMachine())
              .setProperties(own)
              .setParameters(parameters)
              .build())
          .start();
    }
  }

  private RaftClient.Builder clientWith(Parameters parameters) {
    return RaftClient.newBuilder()
        .setRaftGroup(group)
        .setProperties(properties)
        .setParameters(parameters)
        .setRetryPolicy(RetryPolicies.noRetry());
  }

  /** Makes one administrative call, which needs no leader. */
  private List<RaftGroupId> listGroups(Parameters parameters) throws IOException {
    try (RaftClient client = clientWith(parameters).build()) {
      return client
          .getGroupManagementApi(group.getPeers().iterator().next().getId())
          .list()
          .getGroupIds();
    }
  }

  private <T extends Closeable> T open(T resource) {
    opened.add(resource);
    return resource;
  }

  private static Parameters general(GrpcTlsConfig tls) {
    return only(GrpcConfigKeys.TLS::setConf, tls);
  }

  private static Parameters only(BiConsumer<Parameters, GrpcTlsConfig> setter, GrpcTlsConfig tls) {
    Parameters parameters = new Parameters();
    setter.accept(parameters, tls);
    return parameters;
  }

  private static RaftGroup groupOf(int servers) {
    return RaftGroup.valueOf(
        RaftGroupId.randomId(),
        IntStream.range(0, servers)
            .mapToObj(
                i ->
                    RaftPeer.newBuilder()
                        .setId("s" + i)
                        .setAddress("127.0.0.1:" + NetUtils.getFreePort())
                        .build())
            .toList());
  }
}
