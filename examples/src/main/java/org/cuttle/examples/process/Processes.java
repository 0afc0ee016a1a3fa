package org.cuttle.examples.process;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.Address;

/** What a program needs in order to run its servers as processes. */
public final class Processes {
  private Processes() {}

  /**
   * Returns a JVM like this one, with more {@code flags}, that runs {@code main}. Its errors go to
   * this one's.
   */
  public static ProcessBuilder java(List<String> flags, Class<?> main, List<String> arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(flags);
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    command.addAll(arguments);
    return new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
  }

  /**
   * Returns addresses with the port of {@code bind} and the next ones, or with any free ports if
   * that is 0.
   */
  public static List<Address> freeAddresses(Address bind, int count) throws IOException {
    InetAddress host = InetAddress.getByName(bind.host());
    List<ServerSocket> probes = new ArrayList<>();
    try {
      for (int i = 0; i < count; i++) {
        probes.add(new ServerSocket(bind.port() == 0 ? 0 : bind.port() + i, 1, host));
      }
      return probes.stream()
          .map(each -> new Address(bind.scheme(), bind.host(), each.getLocalPort()))
          .toList();
    } catch (BindException e) {
      throw new IOException(
          "Cannot listen on " + count + " ports from " + bind + ": " + e.getMessage(), e);
    } finally {
      for (ServerSocket probe : probes) {
        probe.close();
      }
    }
  }

  /**
   * Has this process end with its parent. Standard input is a pipe from the parent, and ends
   * however that does.
   */
  public static Thread exitWithParent() {
    return Thread.ofPlatform()
        .daemon()
        .start(
            () -> {
              try {
                System.in.transferTo(OutputStream.nullOutputStream());
              } catch (IOException gone) {
                // That says as much.
              }
              Runtime.getRuntime().halt(1);
            });
  }
}
