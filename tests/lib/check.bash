# For tests of --check. Load it after fabric.
# shellcheck disable=SC2016,SC2154  # jq's variables; bats sets status and output

BUGS=$(realpath "$BATS_TEST_DIRNAME/../../examples/bugs")

# findings_in FILE: "error: KIND, risk: KIND", of a run.json.
findings_in() {
  jq -r '[.findings[] | "\(if .certain then "error" else "risk" end): \(.kind)"] | unique | join(", ")' "$1" ||
    echo 'it was not checked'
}

# is_clean ARGUMENT...: of `fabric-sim run --check`.
is_clean() {
  run fabric-sim run --check --result run.json "$@"
  [[ $status == 0 && -z $(findings_in run.json) ]] || fail "not clean: $*" "$output"
}

# finds_planted NAME [ARGUMENT...]: the run has just the finding that examples/bugs/NAME.c names, and
# each of its places leads to the line of that file which is marked with the place's name.
finds_planted() {
  local source=$BUGS/$1.c wanted line what marks=0
  wanted=$(grep -oP '^ \*   \K(error|risk): \S+' "$source")
  (($# > 1)) || set -- "$1" -- "$1"
  run fabric-sim run --check --result run.json "${@:2}"
  [[ $(jq '.findings | length' run.json) == 1 && $(findings_in run.json) == "$wanted" &&
  $(jq .command_exit.status run.json) == 0 ]] || fail "$1: wanted $wanted" "$output" || return
  equals "$status" "$([[ $wanted == error* ]] && echo 122 || echo 0)" || return
  while IFS=: read -r line what; do
    [[ $line == "$(jq --arg what "$what" --arg file "/$1.c" '
      first(.findings[0].places[] | select(.what == $what).stack[] | select(.file | endswith($file))).line' \
      run.json)" ]] || fail "$1: '$what' is line $line" "$output" || return
    marks=$((marks + 1))
  done < <(grep -noP 'here: \K(?!touched).*(?= \*/)' "$source")
  ((marks > 0))
}
