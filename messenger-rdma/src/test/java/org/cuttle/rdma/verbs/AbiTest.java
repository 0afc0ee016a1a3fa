package org.cuttle.rdma.verbs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AbiTest {
  @Test
  void everyOffsetAndConstantMatchesTheInstalledHeaders(@TempDir Path dir) throws Exception {
    assumeTrue(
        System.getenv("CI") != null || Files.exists(Path.of("/usr/include/rdma/rdma_cma.h")),
        "needs gcc, libibverbs-dev and librdmacm-dev");
    StringBuilder source = new StringBuilder();
    for (String header : "stddef errno fcntl poll sys/eventfd rdma/rdma_cma".split(" ", -1)) {
      source.append("#include <%s.h>\n".formatted(header));
    }
    assertThat(Abi.class.getFields()).hasSizeGreaterThan(80);
    for (Field field : Abi.class.getFields()) {
      Abi.C expression = field.getAnnotation(Abi.C.class);
      source.append(
          "_Static_assert((%s) == %d, \"%s\");\n"
              .formatted(
                  expression == null ? field.getName() : expression.value(),
                  field.getInt(null),
                  field.getName()));
    }
    Path file = Files.writeString(dir.resolve("abi.c"), source);
    Process gcc =
        new ProcessBuilder("gcc", "-fsyntax-only", file.toString())
            .redirectErrorStream(true)
            .start();
    String complaints = new String(gcc.getInputStream().readAllBytes(), UTF_8);
    assertThat(gcc.waitFor()).as(complaints).isZero();
  }
}
