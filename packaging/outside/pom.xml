<?xml version="1.0" encoding="UTF-8"?>
<!-- A user's project, which scripts/package-tests builds. -Prdma adds the RDMA transport. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>outside</groupId>
  <artifactId>hello</artifactId>
  <version>1</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>25</maven.compiler.release>
    <cuttle.version>0.3.0</cuttle.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.cuttle</groupId>
      <artifactId>messenger-tcp</artifactId>
      <version>${cuttle.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>rdma</id>
      <dependencies>
        <dependency>
          <groupId>org.cuttle</groupId>
          <artifactId>messenger-rdma</artifactId>
          <version>${cuttle.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <!-- For packages that are in a directory, and not installed. -->
    <profile>
      <id>packages</id>
      <activation>
        <property>
          <name>packages</name>
        </property>
      </activation>
      <repositories>
        <repository>
          <id>cuttle</id>
          <url>${packages}</url>
        </repository>
      </repositories>
    </profile>
  </profiles>
</project>
