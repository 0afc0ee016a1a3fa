package org.cuttle.manual;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.cuttle.Messenger;
import org.cuttle.MessengerBuilder;
import org.cuttle.internal.settings.Setting;
import org.cuttle.metrics.Counter;
import org.junit.jupiter.api.Test;

/** Checks the manual's links, and its tables against the code. */
class PagesTest {
  @Test
  void everyLinkLeadsToAFileAndToOneOfItsHeadings() throws IOException {
    List<String> broken = new ArrayList<>();
    for (Path page : Manual.pages()) {
      for (String link : linksOf(page)) {
        String[] parts = link.split("#", -1);
        Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
        if (!Files.exists(target) || (parts.length > 1 && !anchorsOf(target).contains(parts[1]))) {
          broken.add(page + ": " + link);
        }
      }
    }
    assertThat(broken).isEmpty();
  }

  @Test
  void theReadmeLeadsToEveryPage() throws IOException {
    Path readme = Manual.ROOT.resolve("README.md");
    assertThat(Stream.concat(Stream.of("README.md"), linksOf(readme).stream()))
        .map(Manual.ROOT::resolve)
        .containsAll(Manual.pages());
  }

  @Test
  void onlyTheChangelogNamesAnotherVersion() throws IOException {
    String current = matches("<version>(.*)</version>", Manual.read("pom.xml")).getFirst();
    for (Path page : Manual.pages()) {
      if (!page.endsWith("CHANGELOG.md")) {
        assertThat(matches("(?<![\\d.])(0\\.\\d+\\.\\d+)(?!\\.?\\d)", Manual.read(page)))
            .as("%s", page)
            .isSubsetOf(current);
      }
    }
  }

  @Test
  void theReadmesSampleHasAtMostTwelveLines() {
    assertThat(Manual.listings(Manual.read("README.md")))
        .filteredOn(each -> each.language().equals("java"))
        .singleElement()
        .satisfies(sample -> assertThat(sample.text().lines()).hasSizeLessThanOrEqualTo(12));
  }

  @Test
  void theCountersPageHasEveryCounter() {
    assertThat(matches("`([A-Z_]+)`", Manual.read("docs/reference/counters.md")))
        .containsExactlyInAnyOrderElementsOf(Stream.of(Counter.values()).map(Enum::name).toList());
  }

  @Test
  void theSettingsPageHasEveryKeyWithItsDefault() {
    String page = Manual.read("docs/reference/settings.md");
    Map<String, String> defaults =
        new HashMap<>(Messenger.builder("the builder's").maxHandshakes(1024).settings());
    defaults.put("memoryLimit", "from the machine");
    assertThat(
            Pattern.compile("(?m)^\\| `(\\w+)`( †)? \\| `?([^|`]+)`? \\|")
                .matcher(page.substring(page.indexOf("## Keys")))
                .results()
                .map(row -> row.group(1) + " " + (row.group(2) != null) + " " + row.group(3)))
        .containsExactlyElementsOf(
            Setting.ALL.stream()
                .map(each -> each.key() + " " + each.perType() + " " + defaults.get(each.key()))
                .toList());
    for (Method method : MessengerBuilder.class.getDeclaredMethods()) {
      if (Modifier.isPublic(method.getModifiers())
          && method.getReturnType() == MessengerBuilder.class) {
        assertThat(page).contains("`" + method.getName() + "`");
      }
    }
  }

  /** Returns the targets of a page's links within the project. */
  private static List<String> linksOf(Path page) {
    return matches("]\\((?!https://)([^)]+)\\)", proseOf(page));
  }

  /** Returns the anchors that GitHub makes for a page's headings. */
  private static List<String> anchorsOf(Path page) {
    return matches("(?m)^#+ (.*)", proseOf(page)).stream()
        .map(each -> each.toLowerCase(Locale.ROOT).replaceAll("[^\\w -]", "").replace(' ', '-'))
        .toList();
  }

  private static String proseOf(Path page) {
    return Manual.read(page).replaceAll("(?s)```.*?```", "");
  }

  private static List<String> matches(String pattern, String text) {
    return Pattern.compile(pattern).matcher(text).results().map(each -> each.group(1)).toList();
  }
}
