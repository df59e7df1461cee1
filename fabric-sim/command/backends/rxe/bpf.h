// Just enough of an eBPF assembler for the link's filter, and the calls that hand it to the kernel.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/fd.h"

namespace fabric::backends::rxe {

// R0 takes results and R1 to R5 arguments; a call or a packet load spoils all of those.
enum Register : std::uint8_t { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, kFrame };

// A register or a constant, which the kernel extends to 64 bits by its sign.
struct Operand {
  Operand(Register source) : mode(BPF_X), reg(source) {}
  Operand(std::int32_t value) : mode(BPF_K), constant(value) {}
  std::uint8_t mode;
  Register reg = R0;
  std::int32_t constant = 0;
};

// Sizes are BPF_B, BPF_H, BPF_W and BPF_DW; operations BPF_ADD...; conditions BPF_JEQ..., unsigned.
class Assembler {
 public:
  enum class Label : int {};

  void set(Register target, Operand source) { compute(BPF_MOV, target, source); }
  void set_wide(Register target, std::uint64_t value);
  void point_into_map(Register target, int map, std::size_t offset);
  void compute(std::uint8_t operation, Register target, Operand source);

  void load(std::uint8_t size, Register target, Register base, int offset);
  void store(std::uint8_t size, Register base, int offset, Register source);
  // Adds one to 64 bits of memory, atomically, and leaves the new value in `result`.
  void increment(Register base, int offset, Register result);
  // Into R0, in host order, from the packet in R6. A packet that is too short ends the program.
  void load_packet(std::uint8_t size, int offset);

  Label label() { return Label{labels_++}; }
  void place(Label label) { places_[label] = code_.size(); }
  void jump(Label target) { jump_if(R0, BPF_JA, 0, target); }
  void jump_if(Register left, std::uint8_t condition, Operand right, Label target);
  void call(bpf_func_id helper) { emit(BPF_JMP | BPF_CALL, R0, R0, 0, helper); }
  void finish(std::int32_t result);

  std::vector<bpf_insn> assemble() const;

 private:
  void emit(int code, Register target, int source, int offset, std::int32_t constant);

  std::vector<bpf_insn> code_;
  int labels_ = 0;
  std::map<Label, std::size_t> places_;
  std::map<std::size_t, Label> jumps_;
};

// Zeroed memory that a program can point into and that we can map.
Fd make_shared_map(std::size_t size);

Fd load_classifier(std::span<const bpf_insn> code);

}  // namespace fabric::backends::rxe
