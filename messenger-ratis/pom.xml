<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>org.cuttle</groupId>
    <artifactId>cuttle</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>messenger-ratis</artifactId>
  <description>A transport for Apache Ratis. It has no module descriptor, because Ratis's jars share packages.</description>

  <dependencies>
    <dependency>
      <groupId>org.cuttle</groupId>
      <artifactId>messenger-api</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.cuttle</groupId>
      <artifactId>messenger-tcp</artifactId>
      <version>${project.version}</version>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.ratis</groupId>
      <artifactId>ratis-server</artifactId>
      <version>${ratis.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.ratis</groupId>
      <artifactId>ratis-metrics-default</artifactId>
      <version>${ratis.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.ratis</groupId>
      <artifactId>ratis-server</artifactId>
      <version>${ratis.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.ratis</groupId>
      <artifactId>ratis-common</artifactId>
      <version>${ratis.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <!-- One of Ratis's tests builds a client with the default transport, which is gRPC. -->
    <dependency>
      <groupId>org.apache.ratis</groupId>
      <artifactId>ratis-grpc</artifactId>
      <version>${ratis.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.mockito</groupId>
      <artifactId>mockito-core</artifactId>
      <version>5.20.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- One of Ratis's tests blocks a thread of the common pool, of which two cores have one. -->
          <argLine>
            --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow
            -XX:+EnableDynamicAgentLoading -Djava.util.concurrent.ForkJoinPool.common.parallelism=8
          </argLine>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
