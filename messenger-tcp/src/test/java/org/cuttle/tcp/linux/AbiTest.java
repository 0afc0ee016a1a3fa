package org.cuttle.tcp.linux;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AbiTest {
  @Test
  void everyConstantMatchesTheInstalledHeaders(@TempDir Path directory) throws Exception {
    assumeTrue(
        System.getenv("CI") != null || Files.exists(Path.of("/usr/include/linux/errno.h")),
        "needs gcc and Linux's headers");
    StringBuilder source = new StringBuilder("#define _GNU_SOURCE\n");
    for (String header :
        List.of(
            "errno",
            "sys/syscall",
            "poll",
            "sys/epoll",
            "sys/eventfd",
            "sys/socket",
            "netinet/in",
            "netinet/tcp")) {
      source.append("#include <%s.h>\n".formatted(header));
    }
    assertThat(Abi.class.getDeclaredFields()).hasSizeGreaterThan(40);
    for (Field field : Abi.class.getDeclaredFields()) {
      if (field.getType() == int.class) {
        String name = field.getName();
        source.append(
            "_Static_assert(%s == %d, \"%s\");\n".formatted(inC(name), field.getInt(null), name));
      }
    }
    for (String event : List.of("POLLIN", "POLLOUT", "POLLERR", "POLLHUP")) {
      source.append("_Static_assert(E%s == %s, \"epoll\");\n".formatted(event, event));
    }
    Path file = Files.writeString(directory.resolve("abi.c"), source);
    Process gcc =
        new ProcessBuilder("gcc", "-fsyntax-only", file.toString())
            .redirectErrorStream(true)
            .start();
    String complaints = new String(gcc.getInputStream().readAllBytes(), UTF_8);
    assertThat(gcc.waitFor()).as(complaints).isZero();
  }

  private static String inC(String name) {
    String lower = name.toLowerCase(Locale.ROOT);
    return name.startsWith("SIZEOF_")
        ? lower.replaceFirst("sizeof_(.*)", "sizeof(struct $1)")
        : name;
  }
}
