package org.cuttle.bench.harness;

import static java.util.Objects.requireNonNull;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Which Cuttle a process of the benchmark runs on. */
public enum Build {
  CURRENT,

  /**
   * The last release, built from git. The process's classes are compiled again for it, so they may
   * use only what both builds have.
   */
  RELEASE;

  public static final String RELEASE_VERSION = "0.2.0";

  private static final String OWN_CLASS_PATH = System.getProperty("java.class.path");
  private static final Map<Class<?>, String> RELEASE_CLASS_PATHS = new HashMap<>();

  /** Returns the class path on which to run {@code main}. The first call may take a minute. */
  String classPath(Class<?> main) throws IOException {
    return this == CURRENT ? OWN_CLASS_PATH : releaseClassPath(main);
  }

  private static synchronized String releaseClassPath(Class<?> main) throws IOException {
    if (!RELEASE_CLASS_PATHS.containsKey(main)) {
      Path root = Path.of(requireNonNull(System.getProperty("cuttle.root"), "run ./cuttle bench"));
      RELEASE_CLASS_PATHS.put(main, compile(main, root, buildRelease(root)));
    }
    return requireNonNull(RELEASE_CLASS_PATHS.get(main));
  }

  private static Path buildRelease(Path root) throws IOException {
    Process build =
        new ProcessBuilder(root.resolve("scripts/build-release").toString(), RELEASE_VERSION)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    String tree = build.inputReader().readLine();
    if (build.onExit().join().exitValue() != 0) {
      throw new IOException("Cannot build release " + RELEASE_VERSION);
    }
    return Path.of(tree);
  }

  /** The class path has the same libraries as this process's, and none of the current build. */
  private static String compile(Class<?> main, Path root, Path release) throws IOException {
    Path sources = root.resolve("bench/src/main/java");
    Path classes = release.resolve("bench-classes");
    String jars =
        Stream.concat(
                Stream.of(requireNonNull(release.resolve("lib").toFile().listFiles()))
                    .map(File::toString),
                Stream.of(OWN_CLASS_PATH.split(File.pathSeparator, -1))
                    .filter(entry -> !Path.of(entry).startsWith(root)))
            .collect(Collectors.joining(File.pathSeparator));
    String[] arguments = {
      "-proc:none",
      "-Xprefer:source",
      "-d",
      classes.toString(),
      "-cp",
      jars,
      "-sourcepath",
      sources.toString(),
      sources.resolve(main.getName().replace('.', '/') + ".java").toString()
    };
    if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0) {
      throw new IOException(main.getName() + " does not compile on release " + RELEASE_VERSION);
    }
    return String.join(
        File.pathSeparator,
        classes.toString(),
        root.resolve("bench/src/main/resources").toString(),
        jars);
  }
}
