<?xml version="1.0" encoding="UTF-8"?>
<!-- It has no parent, which would bring the versions of Cuttle's own dependencies to whoever imports it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.cuttle</groupId>
  <artifactId>cuttle-bom</artifactId>
  <version>0.3.0</version>
  <packaging>pom</packaging>
  <description>Keeps all of Cuttle's modules at one version.</description>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>memory</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-api</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-tcp</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-rdma</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-shm</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-grpc</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-ratis</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.cuttle</groupId>
        <artifactId>messenger-micrometer</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
        <plugin>
          <artifactId>maven-deploy-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
