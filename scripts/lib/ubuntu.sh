# shellcheck shell=bash
# What Ubuntu does otherwise than Debian, for the targets that stand in for it.

# compile_like_ubuntu GCC_VERSION FORTIFY_LEVEL: Ubuntu's GCC has these flags built in.
compile_like_ubuntu() {
  export CC=gcc-$1 CXX=g++-$1
  export CFLAGS="-D_FORTIFY_SOURCE=$2 -fstack-protector-strong -fstack-clash-protection -fcf-protection"
  CFLAGS+=" -Wformat -Wformat-security"
  export CXXFLAGS=$CFLAGS
}

# rdma_core_like_ubuntu PREFIX: Debian's source package, with the flags of Ubuntu's package builds.
# They bind a library's calls to itself, so that no preloaded library sees them.
rdma_core_like_ubuntu() (
  [[ ! -d $1 ]] || return 0
  sed -n 's/^deb /deb-src /p' /etc/apt/sources.list >/etc/apt/sources.list.d/source.list
  apt-get update -qq
  cd "$(mktemp -d)" || return
  apt-get source -qq -o APT::Sandbox::User=root rdma-core >/dev/null
  CFLAGS='-O2 -flto=auto -ffat-lto-objects' LDFLAGS='-Wl,-Bsymbolic-functions,-z,relro,-z,now -flto=auto' \
    cmake -S rdma-core-*/ -B out -G Ninja -DCMAKE_BUILD_TYPE=None -DNO_MAN_PAGES=1 -DNO_PYVERBS=1 \
    -DCMAKE_INSTALL_PREFIX="$1" -DCMAKE_INSTALL_SYSCONFDIR=/etc -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_SKIP_RPATH=ON >/dev/null
  # Of some twenty drivers, only the one that sim uses.
  ninja -C out --quiet rping rstream ibv_rc_pingpong providers/rxe/all
  mkdir -p "$1.part"/{bin,lib/libibverbs}
  cp out/bin/* "$1.part/bin"
  cp -P out/lib/lib{ibverbs,rdmacm}.so* "$1.part/lib"
  cp out/lib/librxe-*.so "$1.part/lib/libibverbs"
  mv "$1.part" "$1"
)
