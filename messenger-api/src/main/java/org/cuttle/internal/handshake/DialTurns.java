package org.cuttle.internal.handshake;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedMap;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/**
 * Limits how many dials one worker has in progress, so that a crowd of dials does not overrun the
 * messenger that accepts them. Each dial needs a <i>turn</i>. An address gets another turn while it
 * holds fewer than a sixteenth of the turns that are still free. Of 1,024 turns, one address thus
 * gets 61, so a few addresses that never answer leave most turns to the others. Only its worker may
 * use it.
 */
final class DialTurns {
  private static final int PARTS = 16;

  /** One dialler's place. It holds a turn, waits for one, or does neither. */
  static final class Turn {
    private final Runnable onGranted;
    private @Nullable String address;
    private boolean held;

    Turn(Runnable onGranted) {
      this.onGranted = onGranted;
    }
  }

  private final Map<String, Integer> heldByAddress = new HashMap<>();
  private final SequencedMap<String, SequencedSet<Turn>> waiting = new LinkedHashMap<>();
  private int most;
  private int free;

  DialTurns(int most) {
    this.most = most;
    this.free = most;
  }

  /** Changes the number of turns. Those who hold one keep it. */
  void resize(int turns) {
    free += turns - most;
    most = turns;
    grantNext();
  }

  /** Returns whether it holds a turn. If not, it is granted one later, unless it is released. */
  boolean take(Turn turn, String address) {
    if (turn.address == null) {
      turn.address = address;
      if (hasRoom(address)) {
        hold(turn, address);
      } else {
        waiting.computeIfAbsent(address, _ -> new LinkedHashSet<>()).add(turn);
      }
    }
    return turn.held;
  }

  /** Gives up a turn, or the wait for one. */
  void release(Turn turn) {
    String address = turn.address;
    turn.address = null;
    if (address != null && turn.held) {
      turn.held = false;
      free++;
      heldByAddress.merge(address, -1, (held, _) -> held == 1 ? null : held - 1);
      grantNext();
    } else if (address != null) {
      waiting.computeIfPresent(
          address, (_, line) -> line.remove(turn) && line.isEmpty() ? null : line);
    }
  }

  /** The addresses take turns too: one that is served goes to the back. */
  private void grantNext() {
    String address;
    while (free > 0
        && (address = waiting.keySet().stream().filter(this::hasRoom).findFirst().orElse(null))
            != null) {
      SequencedSet<Turn> line = requireNonNull(waiting.remove(address));
      Turn next = line.removeFirst();
      if (!line.isEmpty()) {
        waiting.put(address, line);
      }
      hold(next, address);
      next.onGranted.run();
    }
  }

  private boolean hasRoom(String address) {
    return heldByAddress.getOrDefault(address, 0) * PARTS < free;
  }

  private void hold(Turn turn, String address) {
    turn.held = true;
    free--;
    heldByAddress.merge(address, 1, Integer::sum);
  }
}
