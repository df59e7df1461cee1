#!/usr/bin/env bats
# Every `sh` block of the README and the manual is run, and every link leads somewhere. A command
# that cannot run here, because it needs your program or another machine, is in a `console` block.

load ../lib/fabric

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")

@test "the commands that the docs show work" {
  for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
    awk -v name="$(basename "$page" .md)" '
      /^```/ { file = ($0 == "```sh") ? sprintf("%s.%04d.sh", name, NR) : ""; next }
      file != "" { print > file }' "$page"
  done
  blocks=(./*.sh)
  ((${#blocks[@]} >= 5))
  for block in "${blocks[@]}"; do
    as_user bash -e "$block" </dev/null >log 2>&1 || fail "$block failed:" "$(<"$block")" "$(tail -20 log)"
  done
}

@test "each link in the docs leads to a file, and to a heading if it names one" {
  for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
    while IFS='#' read -r path heading; do
      target=$(dirname "$page")/${path:-$(basename "$page")}
      [[ -e $target ]] || fail "$page links to $path"
      [[ -z $heading ]] || sed -n 's/^#* //p' "$target" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-' |
        grep -qxF -- "$heading" || fail "$page links to $path#$heading"
    done < <(grep -oP '\]\((?!https?:)\K[^)]+' "$page")
  done
}
