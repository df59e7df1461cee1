#include "command/backends/rxe/bpf.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"

namespace fabric::backends::rxe {
namespace {

// The kernel refuses a request in which any byte that it does not use is set.
bpf_attr blank_request() {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  return request;
}

Fd create_object(bpf_cmd command, const bpf_attr& request, const char* doing) {
  return Fd(
      static_cast<int>(checked(::syscall(SYS_bpf, command, &request, sizeof request), doing)));
}

}  // namespace

void Assembler::emit(int code, Register target, int source, int offset, std::int32_t constant) {
  bpf_insn& instruction = code_.emplace_back();
  instruction.code = static_cast<std::uint8_t>(code);
  instruction.dst_reg = target & 0xf;
  instruction.src_reg = source & 0xf;
  instruction.off = static_cast<std::int16_t>(offset);
  instruction.imm = constant;
}

void Assembler::set_wide(Register target, std::uint64_t value) {
  emit(BPF_LD | BPF_DW, target, 0, 0, static_cast<std::int32_t>(value));
  emit(0, R0, 0, 0, static_cast<std::int32_t>(value >> 32));
}

void Assembler::point_into_map(Register target, int map, std::size_t offset) {
  emit(BPF_LD | BPF_DW, target, BPF_PSEUDO_MAP_VALUE, 0, map);
  emit(0, R0, 0, 0, static_cast<std::int32_t>(offset));
}

void Assembler::compute(std::uint8_t operation, Register target, Operand source) {
  emit(BPF_ALU64 | operation | source.mode, target, source.reg, 0, source.constant);
}

void Assembler::load(std::uint8_t size, Register target, Register base, int offset) {
  emit(BPF_LDX | BPF_MEM | size, target, base, offset, 0);
}

void Assembler::store(std::uint8_t size, Register base, int offset, Register source) {
  emit(BPF_STX | BPF_MEM | size, base, source, offset, 0);
}

void Assembler::increment(Register base, int offset, Register result) {
  set(result, 1);
  emit(BPF_STX | BPF_ATOMIC | BPF_DW, base, result, offset, BPF_ADD | BPF_FETCH);
  compute(BPF_ADD, result, 1);
}

void Assembler::load_packet(std::uint8_t size, int offset) {
  emit(BPF_LD | BPF_ABS | size, R0, 0, 0, offset);
}

void Assembler::jump_if(Register left, std::uint8_t condition, Operand right, Label target) {
  jumps_[code_.size()] = target;
  emit(BPF_JMP | condition | right.mode, left, right.reg, 0, right.constant);
}

void Assembler::finish(std::int32_t result) {
  set(R0, result);
  emit(BPF_JMP | BPF_EXIT, R0, 0, 0, 0);
}

std::vector<bpf_insn> Assembler::assemble() const {
  std::vector<bpf_insn> code = code_;
  for (const auto& [at, target] : jumps_) {
    code[at].off = static_cast<std::int16_t>(places_.at(target) - at - 1);
  }
  return code;
}

Fd make_shared_map(std::size_t size) {
  bpf_attr request = blank_request();
  request.map_type = BPF_MAP_TYPE_ARRAY;
  request.key_size = sizeof(std::uint32_t);
  request.value_size = static_cast<std::uint32_t>(size);
  request.max_entries = 1;
  request.map_flags = BPF_F_MMAPABLE;
  return create_object(BPF_MAP_CREATE, request, "cannot make an eBPF map");
}

Fd load_classifier(std::span<const bpf_insn> code) {
  bpf_attr request = blank_request();
  request.prog_type = BPF_PROG_TYPE_SCHED_CLS;
  request.insns = reinterpret_cast<std::uintptr_t>(code.data());
  request.insn_cnt = static_cast<std::uint32_t>(code.size());
  request.license = reinterpret_cast<std::uintptr_t>("BSD-2-Clause");
  return create_object(BPF_PROG_LOAD, request,
                       "cannot load the tc filter (it needs Linux 5.12 or later)");
}

}  // namespace fabric::backends::rxe
