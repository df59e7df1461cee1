# shellcheck shell=bash
# Installs the Debian packages that a job needs and the machine lacks.

# need_packages LIST... : each LIST is a file in scripts/packages, one package a line.
need_packages() {
  local lists list package missing=() as_root=()
  lists=$(dirname "${BASH_SOURCE[0]}")/../packages
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: install your system's equivalents of $lists/{$*}." >&2
    return 0
  fi
  for list in "$@"; do
    while read -r package _; do
      [[ -z $package || $package == \#* ]] && continue
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
    done <"$lists/$list"
  done
  ((${#missing[@]})) || return 0

  echo "Installing: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. As root: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
