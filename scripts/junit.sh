# What the scripts that run tests on a network of their own have in common. Source it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Where junit looks for tests, and what they need.
tests=conformance/target/test-classes:examples/target/test-classes
needs() { echo "$(<conformance/target/classpath):examples/target/classes"; }

# grpc_classpath [JARS]: prints what the gRPC suite needs, with these in place of gRPC's own jars.
grpc_classpath() {
  local jars
  jars=$(<messenger-grpc/target/classpath)
  [[ -z ${1:-} ]] || jars=$1:$(tr : '\n' <<<"$jars" | grep -v /io/grpc/ | paste -sd : -)
  echo "messenger-grpc/target/classes:$jars"
}

# grpc_junit TAGS [JARS]: runs the gRPC suite.
grpc_junit() (
  tests=messenger-grpc/target/test-classes needed=$(grpc_classpath "${2:-}")
  needs() { echo "$needed"; }
  JAVA_OPTS="${JAVA_OPTS:-} --add-opens=java.base/java.nio=ALL-UNNAMED" junit "$1" # Arrow needs that.
)

# junit_few TAG [COMMAND PREFIX...]: loads only the classes that name the tag, which saves the guest a minute.
junit_few() {
  classes=$(grep -rlF "@Tag(\"$1\")" {conformance,examples}/src/test/java | sed 's#.*/##; s/\.java$//' | paste -sd '|' -) junit "$@"
}

# junit TAGS [COMMAND PREFIX...]
junit() {
  local tags=$1 status=0
  shift
  echo "== Tests of ${tests%%/*} tagged $tags"
  # shellcheck disable=SC2086
  "$@" "$JAVA_HOME/bin/java" ${JAVA_OPTS:-} -ea "${native_access:---enable-native-access=ALL-UNNAMED}" \
    -cp "$tests:$(needs)" \
    org.junit.platform.console.ConsoleLauncher execute --disable-banner --disable-ansi-colors \
    --details=testfeed --scan-classpath "$tests" \
    -e junit-jupiter -n ".*\.(${classes:-.*Test})" -t "$tags" --fail-if-no-tests \
    --config junit.jupiter.execution.timeout.default=5m 2>"$scratch/err" |
    tee "$scratch/out" | grep -a --line-buffered -v ':: STARTED' || status=$?
  if ((status != 0)); then
    # The failures are repeated last, because a CI service may keep only the end of a long log.
    tail -n 40 "$scratch/err"
    grep -a -m 5 -A 12 ':: FAILED' "$scratch/out" | cut -c -400 || true
    fail "tests failed"
  fi
  (($(grep -cE '\[ +0 (tests|containers) (skipped|aborted)' "$scratch/out") == 4)) || fail "a test was skipped"
}

# announce_and_listen SCHEME ANNOUNCER'S_IP LISTENER'S_IP [LISTENER'S COMMAND PREFIX...]
announce_and_listen() {
  local group=$1://239.255.7.8:7008 from=$2 at=$3 line
  shift 3
  echo "== announce and listen"
  {
    read -r line
    ./cuttle announce "$group" $'new\nmap' --source "$from" --count 3 --interval 0.1
    read -r line
  } < <(timeout 120 "$@" ./cuttle listen "$group" --source "$at" --count 1)
  echo "$line"
  [[ $line == member*"#1: new?map" ]] || fail "the listener did not hear the announcement"
}
