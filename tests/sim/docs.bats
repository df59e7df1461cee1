#!/usr/bin/env bats
# Every `sh` block of the README and the manual is run, and every link leads somewhere. A command
# that cannot run here, because it needs your program or another machine, is in a `console` block.

load ../lib/fabric

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")

@test "the commands that the docs show work" {
  cp -R "$ROOT/examples" .
  for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
    [[ $page != */tutorial.md ]] || continue # it is one session, and has a test of its own
    awk -v name="$(basename "$page" .md)" '
      /^```/ { file = ($0 == "```sh") ? sprintf("%s.%04d.sh", name, NR) : ""; next }
      file != "" { print > file }' "$page"
  done
  blocks=(./*.sh)
  ((${#blocks[@]} >= 5))
  for block in "${blocks[@]}"; do
    if ! command -v dapltest >/dev/null && grep -qwE 'dapltest|dtest|ofa' "$block"; then continue; fi
    as_user bash -e "$block" </dev/null >log 2>&1 || fail "$block failed:" "$(<"$block")" "$(tail -20 log)"
  done
  needs_dapl # So that the test does not pass if it left some out.
}

# Blanks out what differs from one run to the next.
steady() {
  sed -E 's/, and [0-9]+ more$//
          s/[0-9.]+ ms|(seed|process|timeout) [0-9]+|(no findings in) .*/\1\2 N/g; s/ +/ /g; s/^ //'
}

@test "the tutorial works as written, and shows what it says" {
  # A checkout in which scripts/build has been run.
  cp -R "$ROOT/examples" .
  ln -s "$PREFIX" build
  blocks() { awk -v kind="$1" '/^```/ { inside = $0 == "```" kind; next } inside' "$ROOT/docs/tutorial.md"; }
  blocks sh >session
  FABRIC_TEST_LIMIT=600 run -0 as_user env PATH=/usr/bin:/bin TMPDIR="$PWD" bash session </dev/null

  rest=$'\n'$(steady <<<"$output")$'\n'
  mapfile -t shown < <(blocks text | steady | grep -vxF -e ... -e '')
  ((${#shown[@]} >= 20))
  for line in "${shown[@]}"; do
    contains "$rest" $'\n'"$line"$'\n'
    rest=$'\n'${rest#*$'\n'"$line"$'\n'}
  done

  # The test that the reader ends with must catch the bug.
  cd tmp.*
  cc -o upload ../examples/tutorial/upload.c -lrdmacm -libverbs
  run -124 as_user sh -c "$(sed 's/--timeout 30s/--timeout 2s/' test-cut-cable.sh)"
}

@test "each link in the docs leads to a file, and to a heading if it names one" {
  cd "$ROOT"
  anchors=$(awk 'sub(/^#+ /, "") {
    $0 = tolower($0); gsub(/ /, "-"); gsub(/[^a-z0-9_-]/, ""); print FILENAME "#" $0 }' README.md docs/*.md)
  mapfile -t links < <(grep -oP '\]\((?!https?:)\K[^)]+' README.md docs/*.md)
  ((${#links[@]} >= 50))
  for link in "${links[@]}"; do
    page=${link%%:*} target=${link#*:}
    [[ $target != '#'* ]] || target=${page#docs/}$target
    [[ $page != docs/* ]] || target=docs/$target
    target=${target#docs/../}
    [[ -e ${target%#*} ]] || fail "no such file: $link"
    [[ $target != *'#'* || $'\n'$anchors$'\n' == *$'\n'"$target"$'\n'* ]] || fail "no such heading: $link"
  done
}

@test "the README's table names every page of the manual" {
  for page in "$ROOT"/docs/*.md; do contains "$(<"$ROOT/README.md")" "](docs/${page##*/})"; done
}
