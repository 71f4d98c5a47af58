#include "tests/support/guarded_buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace primjit::test {
namespace {

constexpr std::size_t page = 4096;

std::size_t whole_pages(std::size_t size) { return (size + page - 1) / page * page; }

void protect(std::span<std::byte> pages, int protection) {
  if (mprotect(pages.data(), pages.size(), protection) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

}  // namespace

const char* to_string(Placement placement) {
  switch (placement) {
    case Placement::front: return "guard page in front";
    case Placement::back: return "guard page behind";
    case Placement::misaligned: break;
  }
  return "odd address";
}

GuardedBuffer::GuardedBuffer(std::size_t size, Placement placement) : size_(size) {
  std::size_t lead = placement == Placement::misaligned ? 1 : 0;
  const std::size_t inner = whole_pages(lead + size);
  if (placement == Placement::back) lead = inner - size;
  void* base = mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  mapping_ = {static_cast<std::byte*>(base), inner + 2 * page};
  data_ = mapping_.data() + page + lead;
}

GuardedBuffer::~GuardedBuffer() { munmap(mapping_.data(), mapping_.size()); }

void GuardedBuffer::open(std::size_t offset, std::size_t size) {
  if (size == 0) return;
  const auto start = static_cast<std::size_t>(data_ - mapping_.data()) + offset;
  const std::size_t first = start / page * page;
  const std::span pages = mapping_.subspan(first, whole_pages(start + size) - first);
  if (std::ranges::any_of(open_, [&](auto other) { return other.data() == pages.data(); })) return;
  protect(pages, PROT_READ | PROT_WRITE);
  poison(pages);
  open_.push_back(pages);
}

std::vector<std::span<std::byte>> GuardedBuffer::open_bytes() const {
  std::vector<std::span<std::byte>> all;
  for (const std::span pages : open_)
    all.emplace_back(std::max(pages.data(), data_), std::min(pages.data() + pages.size(), data_ + size_));
  return all;
}

void GuardedBuffer::poison(std::size_t offset, std::size_t size) { poison({data_ + offset, size}); }

void GuardedBuffer::poison(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = poison_at(&byte);
}

std::size_t GuardedBuffer::count_written() const {
  std::size_t count = 0;
  for (const std::span pages : open_) {
    for (const std::byte& byte : pages) count += byte != poison_at(&byte);
  }
  return count;
}

void GuardedBuffer::make_read_only() {
  for (const std::span pages : open_) protect(pages, PROT_READ);
}

}  // namespace primjit::test
