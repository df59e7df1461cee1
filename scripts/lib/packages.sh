# shellcheck shell=bash
# Installs the Debian packages that a job needs and the machine lacks.
#
# A list is a file in scripts/packages. Each line is one of:
#   NAME                  a package that is needed
#   ?NAME                 one that some systems do not have; the job then goes on, and says so
#   NAME unless PROGRAM   not wanted if PROGRAM came from elsewhere, since the two may clash
#   NAME on ARCHITECTURE  wanted only there

# lacking_packages LIST...: those that are not installed, each with its ? if it has one.
lacking_packages() {
  local list package word value
  for list; do
    while read -r package word value _; do
      [[ -z $package || $package == \#* ]] && continue
      [[ $word == unless ]] && PATH=$PATH:/usr/sbin command -v "$value" >/dev/null && continue
      [[ $word == on && $value != $(dpkg --print-architecture) ]] && continue
      dpkg-query -W -f '${db:Status-Status}\n' "${package#\?}" 2>/dev/null | grep -qx installed ||
        echo "$package"
    done <"$(dirname "${BASH_SOURCE[0]}")/../packages/$list"
  done
}

# installable PACKAGE...: without the optional ones that apt's lists do not offer, which are named.
installable() {
  local package absent=()
  for package; do
    if [[ $package != \?* || $(LC_ALL=C apt-cache policy "${package#\?}") == *'Candidate: '[0-9]* ]]; then
      echo "${package#\?}"
    else
      absent+=("${package#\?}")
    fi
  done
  ((${#absent[@]} == 0)) || echo "Going on without what this system does not offer: ${absent[*]}" >&2
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

install_packages() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need_packages LIST...
need_packages() {
  local lacking wanted
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: install your system's equivalents of scripts/packages/{$*}." >&2
    return 0
  fi
  mapfile -t lacking < <(lacking_packages "$@" | sort -u)
  ((${#lacking[@]})) || return 0

  # If apt has lists, and they offer none of these, there is no call to become root.
  wanted=("${lacking[@]#\?}")
  if [[ -n $(apt-get indextargets 'Identifier: Packages') ]]; then
    mapfile -t wanted < <(installable "${lacking[@]}" 2>/dev/null)
  fi
  if ((${#wanted[@]})); then
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root: apt-get install ${wanted[*]}" >&2
      return 1
    fi
    echo "Missing packages: ${wanted[*]}" >&2
    as_root apt-get update -qq
  fi
  mapfile -t wanted < <(installable "${lacking[@]}")
  ((${#wanted[@]} == 0)) || install_packages "${wanted[@]}"
}
