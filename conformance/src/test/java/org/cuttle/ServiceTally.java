package org.cuttle;

import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Counts what seeds of a {@link ServiceSimulation} reach, to show that they test something. */
final class ServiceTally {
  enum Event {
    CALLS_FINISHED,
    CALLS_DISPATCHED,
    CALL_BACKS,
    CALLS_AT_THE_GREATEST_DEPTH,
    PIECES,
    CANCELS,
    PLACES_HELD,
    PUSH_BACKS,
    RESUMES,
    /** A memoryLimit was lowered to less than its messenger held. */
    LIMITS_LOWERED_BELOW_USE,
    PROBES,
    /** Of a node that had used two fifths of its limit. */
    PROBES_UNDER_PRESSURE,
    /** At three quarters of the limit or more. */
    STEPS_AT_THE_LIMIT,
    /** Two fifths of the limit is where a crowd stops finding memory plentiful. */
    SEEDS_PAST_TWO_FIFTHS,
    SEEDS_AT_THE_LIMIT,
    /** Too few seeds reach this one, or those after it, for a hundred to be sure of it. */
    EVICTIONS,
    PROBES_EXCUSED,
    MESSAGES_OVER_8_MIB
  }

  private final Map<Event, Long> counts = new EnumMap<>(Event.class);

  void add(Event event) {
    counts.merge(event, 1L, Long::sum);
  }

  boolean hasReached(Event event) {
    return counts.containsKey(event);
  }

  /** Returns the events that a hundred seeds should reach, and that these have not. */
  List<Event> unreached() {
    return Stream.of(Event.values())
        .filter(each -> each.compareTo(Event.EVICTIONS) < 0 && !hasReached(each))
        .toList();
  }

  @Override
  public String toString() {
    return Stream.of(Event.values())
        .map(
            each ->
                "%,d %s"
                    .formatted(
                        counts.getOrDefault(each, 0L),
                        each.name().toLowerCase(Locale.ROOT).replace('_', ' ')))
        .collect(Collectors.joining(", "));
  }
}
