package org.cuttle.examples;

import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import org.cuttle.Address;
import org.cuttle.Messenger;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The command line. Any mistake that a user can make is reported as a line on standard error. */
@Command(
    name = "cuttle",
    description = "Sends messages between Cuttle messengers. 'cuttle bench' runs the benchmarks.",
    subcommands = {
      PingPongCommand.class,
      PongCommand.class,
      PingCommand.class,
      DoctorCommand.class,
      FabricCommand.class,
      ConfigCommand.class,
      BlocksCommand.class,
      StoreCommand.class,
      CacheCommand.class,
      RaftCommand.class,
      GrpcCommand.class,
      FanOutCommand.class,
      AnnounceCommand.class,
      ListenCommand.class,
      TraceCommand.class
    })
public final class Main {
  private static final int FAILED = 1;
  private static final int MISUSED = 2;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Shows this help.")
  boolean help;

  private Main() {}

  public static void main(String[] args) {
    System.exit(commandLine().execute(args));
  }

  static CommandLine commandLine() {
    return new CommandLine(new Main())
        .setCaseInsensitiveEnumValuesAllowed(true)
        .registerConverter(Address.class, Main::address)
        .setParameterExceptionHandler((e, _) -> complain(e.getCommandLine(), e, MISUSED))
        .setExecutionExceptionHandler(
            (e, line, _) -> {
              if (e instanceof IOException || e instanceof IllegalArgumentException) {
                return complain(line, e, e instanceof IOException ? FAILED : MISUSED);
              }
              throw e;
            });
  }

  /** For a program that reports its connection's troubles itself, and only once. */
  static void quietenConnectionWarnings() {
    String level = "org.slf4j.simpleLogger.log.org.cuttle.Connection";
    System.setProperty(level, System.getProperty(level, "error"));
  }

  static int serveUntilStopped(Messenger server) throws InterruptedException {
    Runtime.getRuntime().addShutdownHook(new Thread(server::close));
    System.out.println("listening on " + server.address());
    new CountDownLatch(1).await();
    return 0;
  }

  private static Address address(String text) {
    try {
      return Address.parse(text);
    } catch (IllegalArgumentException e) {
      throw new CommandLine.TypeConversionException(e.getMessage());
    }
  }

  private static int complain(CommandLine line, Exception e, int status) {
    String text = String.valueOf(e.getMessage());
    if (text.equals("Missing required subcommand")) {
      text =
          "Name a command: "
              + String.join(", ", line.getSubcommands().keySet())
              + ". --help says more.";
    }
    text.lines().forEach(each -> line.getErr().println("cuttle: " + each));
    return status;
  }
}
