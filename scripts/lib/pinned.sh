# shellcheck shell=bash
# Each release of a compiler or a linter finds fault with something new. So their verdicts bind under
# the versions that the source is kept clean for, which are Debian 12's, or if FABRIC_STRICT is set.

# binds TOOL PATTERN: whether its verdict binds, given a pattern for `TOOL --version`. Says so if not.
binds() {
  [[ -n ${FABRIC_STRICT-} || $("$1" --version) =~ $2 ]] && return
  echo "$1 is not Debian 12's, so what it finds is shown and fails nothing. FABRIC_STRICT=1 makes it bind." >&2
  return 1
}

warnings_bind() { binds "${CXX:-c++}" '\(Debian 12\.'; }
