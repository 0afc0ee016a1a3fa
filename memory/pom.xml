<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>org.cuttle</groupId>
    <artifactId>cuttle</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>memory</artifactId>
  <description>Off-heap pools of fixed-size, reference-counted chunks.</description>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <optional>true</optional>
    </dependency>
  </dependencies>
</project>
