package org.cuttle;

import static com.tngtech.archunit.base.DescribedPredicate.describe;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The rules of docs/internals/architecture.md. */
class ArchitectureTest {
  private static final String ENGINE = "org.cuttle.internal.";
  private static final JavaClasses LIBRARY =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("org.cuttle");

  @Test
  void eachPackageOfTheEngineUsesOnlyThoseBelowItOnThePage() throws IOException {
    List<String> topFirst =
        Pattern.compile("(?m)^\\| `(\\w+)/` \\|")
            .matcher(Files.readString(Path.of("../docs/internals/architecture.md")))
            .results()
            .map(row -> ENGINE + row.group(1))
            .toList();
    assertThat(engine().map(JavaClass::getPackageName).distinct())
        .containsExactlyInAnyOrderElementsOf(topFirst);
    for (int i = 1; i < topFirst.size(); i++) {
      noClasses()
          .that()
          .resideInAPackage(topFirst.get(i))
          .should()
          .dependOnClassesThat()
          .resideInAnyPackage(topFirst.subList(0, i).toArray(String[]::new))
          .check(LIBRARY);
    }
  }

  @Test
  void transportsKnowNothingOfTheEngineAndTheirPackagesDependOneWay() {
    noClasses()
        .that()
        .resideInAnyPackage("org.cuttle.tcp..", "org.cuttle.rdma..", "org.cuttle.shm..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage(ENGINE + ".")
        .check(LIBRARY);
    slices().matching("org.cuttle.rdma.(*)").should().beFreeOfCycles().check(LIBRARY);
    noClasses()
        .that()
        .resideInAPackage("org.cuttle.rdma.*")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("org.cuttle.rdma")
        .check(LIBRARY);
  }

  @Test
  void protocolLogicDoesNoIoAndReadsNoClock() {
    noClasses()
        .that()
        .resideInAnyPackage(
            ENGINE + "session",
            ENGINE + "frame",
            ENGINE + "budget",
            "org.cuttle.rdma.credit",
            "org.cuttle.rdma.wire")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "java.nio.channels", "java.nio.file", "java.time", "org.agrona.concurrent")
        .orShould()
        .accessClassesThat()
        .belongToAnyOf(System.class, Thread.class)
        .check(LIBRARY);
  }

  @Test
  void theApisPackageHoldsTheApi() {
    assertThat(
            LIBRARY.stream()
                .filter(
                    each -> each.getPackageName().equals("org.cuttle") && each.isTopLevelClass())
                .filter(each -> !each.getModifiers().contains(JavaModifier.PUBLIC))
                .map(JavaClass::getSimpleName))
        .containsOnly("package-info");
  }

  /** Counts each package's classes, and not the file that describes the package. */
  @Test
  void noPackageOfTheEngineHasMoreThanTwentyFiles() {
    assertThat(
            engine()
                .filter(each -> each.isTopLevelClass() && !each.getName().endsWith("package-info"))
                .collect(Collectors.groupingBy(JavaClass::getPackageName, Collectors.counting())))
        .allSatisfy((name, files) -> assertThat(files).as(name).isLessThanOrEqualTo(20));
  }

  @Test
  void theApisInterfacesKnowNothingOfTheEngine() {
    noClasses()
        .that()
        .resideInAPackage("org.cuttle")
        .and()
        .areInterfaces()
        .should()
        .dependOnClassesThat()
        .resideInAPackage(ENGINE + ".")
        .check(LIBRARY);
  }

  @Test
  void theSuiteKnowsTheEngineOnlyThroughOneHelper() {
    noClasses()
        .that(
            describe(
                "are not Internals, or the simulation",
                each ->
                    !fileOf(each)
                        .matches(".*\\.(Internals|Simulation|SimulatedNode|Ledger|ProcessFaults)")))
        .should()
        .dependOnClassesThat(
            describe(
                "are the engine's, and not the wire format's",
                each ->
                    each.getName().startsWith(ENGINE)
                        && !each.getPackageName().equals(ENGINE + "frame")))
        .check(
            new ClassFileImporter()
                .withImportOption(new ImportOption.OnlyIncludeTests())
                .importPackages("org.cuttle"));
  }

  private static Stream<JavaClass> engine() {
    return LIBRARY.stream().filter(each -> each.getName().startsWith(ENGINE));
  }

  private static String fileOf(JavaClass type) {
    return type.getBaseComponentType().getName().replaceFirst("\\$.*", "");
  }
}
