// What the guest boots from: a kernel and its modules, prepared once and kept in the user's cache.
#pragma once

#include <string>

#include "command/backends/obstacle.h"
#include "command/launch/words.h"

namespace fabric::backends::vm {

class Image {
 public:
  // Only works out where it belongs. Throws launch::Refusal if FABRIC_VM_KERNEL is no package name.
  Image();

  const std::string& directory() const { return directory_; }
  bool cached() const;
  std::string kernel() const { return directory_ + "/kernel"; }
  std::string version() const;

  // What keeps prepare() from working.
  Obstacles obstacles() const;

  // Unless it is cached. Shows its progress on `errors`. Throws Stopped or launch::Refusal.
  void prepare(int errors, int stop) const;

  // The initial file system of one boot, in which these directories of the host will be writable.
  void write_initramfs(const std::string& path, const launch::Words& writable) const;

 private:
  std::string package_;  // empty for the distribution's usual one
  std::string directory_;
};

}  // namespace fabric::backends::vm
