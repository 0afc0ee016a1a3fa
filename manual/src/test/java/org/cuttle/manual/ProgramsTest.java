package org.cuttle.manual;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.cuttle.manual.Manual.Listing;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs each whole program of the manual in a JVM of its own. The tutorial has its own test. */
class ProgramsTest {
  @TempDir static Path directory;

  @BeforeAll
  static void makeCertificate() throws Exception {
    Manual.makeCertificate(directory);
  }

  static List<Arguments> programs() throws IOException {
    List<Arguments> programs = new ArrayList<>();
    for (Path page : Manual.pages()) {
      List<Listing> listings = Manual.listings(Manual.read(page));
      for (int i = 0; i < listings.size() && !page.endsWith("tutorial.md"); i++) {
        Listing listing = listings.get(i);
        if (listing.program() != null) {
          programs.add(Arguments.of(listing.program(), listing.text(), listings.get(i + 1).text()));
        }
      }
    }
    return programs;
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("programs")
  void aProgramPrintsWhatFollowsItOnThePage(String name, String source, String output)
      throws Exception {
    Manual.compile(directory, name, source);
    assertThat(Manual.outputOf(Manual.java(directory, List.of(name)))).isEqualTo(output);
  }
}
