#include "tests/support/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <primjit/primitive.hpp>
#include <stdexcept>

#include "tests/support/platform.hpp"

namespace primjit::test {
namespace {

// Above this, only the pages that hold elements are opened.
constexpr std::size_t sparse_bytes = std::size_t{1} << 28;

void reorder_on_host(const MemoryDesc& from_desc, void* from, const MemoryDesc& to_desc, void* to) {
  const Engine cpu = Engine::cpu();
  Primitive({Reorder{from_desc, to_desc}, cpu})
      .execute(Stream(cpu), {{Arg::src, {from_desc, cpu, from}}, {Arg::dst, {to_desc, cpu, to}}});
}

}  // namespace

Tensor::Tensor(const MemoryDesc& desc, Placement placement) : bits_(facts_of(desc.type()).bits) {
  std::size_t skipped = 0;
  std::size_t size = desc.size_bytes();
  if (desc.format() == Format::strided && volume(desc.dims()) > 0) {
    elements_ = element_offsets(desc);
    padding_ = padding_offsets(desc);
    skipped = byte_of(desc.layout().offset);
    std::int64_t last = 0;
    for (Offsets* offsets : {&elements_, &padding_}) {
      for (std::int64_t& offset : *offsets) {
        offset -= static_cast<std::int64_t>(skipped) * 8 / bits_;
        last = std::max(last, offset);
      }
    }
    size = ((last + 1) * bits_ + 7) / 8;
    if (skipped + size > desc.size_bytes()) throw std::logic_error(to_string(desc) + ": size is too small");
  }

  buffer_ = std::make_unique<GuardedBuffer>(size, placement);
  if (size < sparse_bytes) {
    buffer_->open(0, size);
  } else {
    for (const std::int64_t offset : elements_) {
      for (int byte = 0; byte * 8 < bits_; ++byte) buffer_->open(byte_of(offset) + byte, 1);
    }
  }
  memory_ = Memory(desc, Engine::cpu(), size == 0 ? nullptr : buffer_->data() - skipped);
  if (const Engine engine = tested_engine(); engine != memory_.engine()) {
    if (size > 0) {
      // A misaligned tensor is copied with its gaps, for which a sparse one has no room.
      const bool is_odd = placement == Placement::misaligned && size < sparse_bytes;
      mirror_ = std::make_unique<Mirror>(*buffer_, engine, (skipped + (is_odd ? 1 : 0)) % 16);
      mirror_->upload();
    }
    memory_ = Memory(desc, engine, size == 0 ? nullptr : mirror_->data() - skipped);
  }
}

Tensor::Tensor(const MemoryDesc& desc, const Values& values, Placement placement) : Tensor(desc, placement) {
  write(values);
  if (mirror_) mirror_->upload();
}

void Tensor::write(const Values& values) {
  if (std::ssize(values) != volume(desc().dims())) throw std::logic_error("wrong number of test values");
  if (values.empty()) return;
  const DataType type = desc().type();
  if (desc().format() == Format::packed) {
    std::vector<std::byte> plain(size_of(type, values.size()));
    for (std::int64_t i = 0; i < std::ssize(values); ++i) store(type, plain.data(), i, values[i]);
    return reorder_on_host({desc().dims(), type}, plain.data(), desc(), buffer_->data());
  }
  for (std::size_t i = 0; i < values.size(); ++i) store(type, buffer_->data(), elements_[i], values[i]);
}

Values Tensor::read() const {
  fetch();
  const DataType type = desc().type();
  Values values(volume(desc().dims()));
  if (desc().format() == Format::packed) {
    std::vector<std::byte> plain(size_of(type, values.size()));
    reorder_on_host(desc(), buffer_->data(), {desc().dims(), type}, plain.data());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = load(type, plain.data(), i);
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = load(type, buffer_->data(), elements_[i]);
  }
  return values;
}

std::string Tensor::damage() {
  fetch();
  const DataType type = desc().type();
  for (const std::int64_t offset : padding_) {
    const Real value = load(type, buffer_->data(), offset);
    if (value != 0) return fmt::format("the padding at offset {} holds {}", offset, value);
  }
  if (desc().format() == Format::packed) buffer_->poison(0, desc().size_bytes());
  GuardedBuffer pristine(2, Placement::front);
  if (bits_ == 4) pristine.open(0, 2);
  for (const Offsets* offsets : {&elements_, &padding_}) {
    for (const std::int64_t offset : *offsets) {
      if (bits_ == 4) {
        store(type, buffer_->data(), offset, load(type, pristine.data(), offset % 4));
      } else {
        buffer_->poison(byte_of(offset), bits_ / 8);
      }
    }
  }
  const std::size_t written = buffer_->count_written();
  return written == 0 ? "" : fmt::format("{} bytes outside the tensor were written", written);
}

}  // namespace primjit::test
