#include "ptx/image.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "failure.hpp"

namespace stand_in {
namespace {

using Sections = std::map<std::string_view, std::string_view>;

template <class T> T read_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

Sections sections_of(const char* elf) {
  const auto header = read_at<Elf64_Ehdr>(elf);
  require(header.e_machine == EM_CUDA, "the ELF file is not a cubin", Status::invalid_image);
  const auto section = [&](int i) {
    return read_at<Elf64_Shdr>(elf + header.e_shoff + i * header.e_shentsize);
  };
  const char* names = elf + section(header.e_shstrndx).sh_offset;
  Sections sections;
  for (int i = 0; i < header.e_shnum; ++i) {
    sections[names + section(i).sh_name] = {elf + section(i).sh_offset, section(i).sh_size};
  }
  return sections;
}

// .nv.info is a list of records: a format, an attribute, and 16 bits that are a size in format 4.
std::map<std::string, unsigned> register_counts(Sections& sections) {
  constexpr char sized = 4, register_count = 0x2f;
  std::map<std::string, unsigned> counts;
  const std::string_view info = sections[".nv.info"];
  for (std::size_t at = 0; at + 4 <= info.size();) {
    const char* record = info.data() + at;
    if (record[0] == sized && record[1] == register_count) {
      const auto index = read_at<std::uint32_t>(record + 4);
      const auto symbol = read_at<Elf64_Sym>(sections[".symtab"].data() + index * sizeof(Elf64_Sym));
      counts[sections[".strtab"].data() + symbol.st_name] = read_at<std::uint32_t>(record + 8);
    }
    at += 4 + (record[0] == sized ? read_at<std::uint16_t>(record + 2) : 0);
  }
  return counts;
}

}  // namespace

Image read_image(const void* data) {
  const char* bytes = static_cast<const char*>(data);
  Image image;
  image.is_cubin = std::strncmp(bytes, ELFMAG, SELFMAG) == 0;
  if (!image.is_cubin) {
    image.ptx = bytes;
    require(image.ptx.find(".version") != std::string::npos, "neither a cubin nor PTX",
            Status::invalid_image);
    return image;
  }
  Sections sections = sections_of(bytes);
  image.ptx = sections[".nv_debug_ptx_txt"];
  require(!image.ptx.empty(), "the cubin carries no PTX: build it with -lineinfo", Status::invalid_image);
  std::replace(image.ptx.begin(), image.ptx.end(), '\0', '\n');
  image.registers = register_counts(sections);
  return image;
}

}  // namespace stand_in
