package org.cuttle.examples;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.cuttle.Address;
import org.cuttle.Doctor;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.examples.options.MessengerOptions;
import org.cuttle.metrics.Finding;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "doctor",
    description = "Says why each transport does or does not work here, or to a peer.")
final class DoctorCommand implements Callable<Integer> {
  @Parameters(paramLabel = "URI", arity = "0..1", description = "A peer to dial on each transport.")
  @Nullable Address peer;

  @Option(names = "--json", description = "Prints the findings as one JSON object.")
  boolean json;

  @Option(
      names = "--as-configured",
      description =
          "Fails only if something that the settings ask for will not work, or their ports are in use. For gating a deployment.")
  boolean asConfigured;

  @Mixin MessengerOptions options = new MessengerOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Main.quietenConnectionWarnings();
    MessengerBuilder builder = options.applyTo(Messenger.builder("doctor"));
    List<Finding> findings =
        new ArrayList<>(
            asConfigured
                ? Doctor.examineAsConfigured(builder)
                : peer == null ? Doctor.examine(builder) : List.of());
    if (peer != null) {
      findings.addAll(Doctor.examine(builder, peer));
    }
    long problems = findings.stream().filter(each -> each.level() == Finding.Level.PROBLEM).count();
    if (json) {
      System.out.println(
          findings.stream()
              .map(DoctorCommand::json)
              .collect(
                  Collectors.joining(
                      ",", "{\"passed\":" + (problems == 0) + ",\"findings\":[", "]}")));
    } else {
      findings.forEach(DoctorCommand::print);
      System.out.println(
          problems == 0
              ? "\nNo problems."
              : "\n" + problems + (problems == 1 ? " problem." : " problems."));
    }
    return problems == 0 ? 0 : 1;
  }

  private static void print(Finding finding) {
    System.out.printf("%-8s %-16s %s%n", level(finding), finding.subject(), finding.text());
    if (!finding.cure().isEmpty()) {
      System.out.printf("%-25s -> %s%n", "", finding.cure());
    }
  }

  private static String json(Finding finding) {
    return "{\"level\":\"%s\",\"subject\":%s,\"text\":%s,\"cure\":%s}"
        .formatted(
            level(finding),
            quoted(finding.subject()),
            quoted(finding.text()),
            quoted(finding.cure()));
  }

  private static String level(Finding finding) {
    return finding.level().name().toLowerCase(Locale.ROOT);
  }

  /** A finding has no control characters. */
  private static String quoted(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }
}
