# Shared by the suites that sweep: `load ../lib/sweep`.
# shellcheck disable=SC2154  # bats sets $output

load ../lib/fabric

# A sweep is hundreds of runs.
export FABRIC_TEST_LIMIT=600
keep_runs_in_memory

# The first line of each finding.
findings() { grep -E '^(crash|wrong|misuse|hang|stuck|leak): ' <<<"$output"; }

outcomes() { jq -r '.trials[] | .outcome' "$1/sweep.json"; }
