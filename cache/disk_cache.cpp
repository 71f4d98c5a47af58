#include "cache/disk_cache.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>
#include <primjit/error.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string_view>

#include "cache/folder.hpp"

// An entry is a heading, the key, the value, and a digest of those three. Its name has the key's digest, and
// that of a draft goes on after it. The digest is why no write needs to be synchronized with the disk.
namespace primjit::detail {
namespace {

constexpr std::string_view prefix = "primjit-";
constexpr std::string_view suffix = ".code";
constexpr std::string_view draft_suffix = ".draft";
constexpr std::size_t digest_length = 32;
constexpr std::size_t block_bytes = 4096;
// Measuring the folder takes a call for each file, so it is done once for this part of the capacity.
constexpr std::size_t allowances_in_capacity = 16;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string name_with(std::string_view hash, std::string_view ending) {
  return fmt::format("{}{}{}", prefix, hash, ending);
}

bool is_own(std::string_view name) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return name.find_first_not_of("0123456789abcdef") == digest_length &&
         (name.substr(digest_length) == suffix || name.substr(digest_length) == draft_suffix);
}

// Processes in different containers may have the same number.
std::string draft_name(const std::string& name) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return name_with(digest(fmt::format("{} {} {}", name, gettid(), now)), draft_suffix);
}

std::string start_of_entry(std::string_view key) {
  return fmt::format("primjit cache 1, key of {} bytes\n{}", key.size(), key);
}

std::optional<std::string> value_in(std::string_view entry, std::string_view start) {
  if (entry.size() < start.size() + digest_length || !entry.starts_with(start)) return std::nullopt;
  const std::string_view contents = entry.substr(0, entry.size() - digest_length);
  if (!entry.ends_with(digest(contents))) return std::nullopt;
  return std::string(contents.substr(start.size()));
}

std::size_t on_disk(std::size_t bytes) { return (bytes / block_bytes + 1) * block_bytes; }

}  // namespace

DiskCache::DiskCache(const std::string& directory, std::size_t capacity) : capacity_(capacity) {
  set_directory(directory);
}

std::string DiskCache::get(const Bytes& key, const Bytes& build) {
  const std::string path = directory();
  if (path.empty()) return build();
  const PrivateFolder folder(path);
  if (!folder.obstacle().empty()) return build();

  const std::string start = start_of_entry(key());
  const std::string name = name_with(digest(start), suffix);
  const std::optional<std::string> entry = folder.read(name, capacity_);
  std::optional<std::string> kept = entry ? value_in(*entry, start) : std::nullopt;
  {
    const std::lock_guard lock(mutex_);
    ++(kept ? counters_.hits : counters_.misses);
  }
  if (kept) return *std::move(kept);

  std::string value = build();
  const std::string contents = start + value;
  store(folder, name, contents + digest(contents));
  return value;
}

void DiskCache::store(const PrivateFolder& folder, const std::string& name, const std::string& entry) {
  const std::size_t bytes = on_disk(entry.size());
  if (bytes > capacity_ / allowances_in_capacity) return;
  const std::lock_guard lock(mutex_);
  if (bytes > allowance_) make_room(folder);
  allowance_ -= bytes;
  if (!folder.write(name, draft_name(name), entry)) return;
  ++counters_.entries;
  counters_.bytes += entry.size();
}

// The draft of a process that died grows old and goes like any entry.
void DiskCache::make_room(const PrivateFolder& folder) {
  allowance_ = capacity_ / allowances_in_capacity;
  std::vector<PrivateFolder::File> files = folder.list();
  std::erase_if(files, [](const PrivateFolder::File& file) { return !is_own(file.name); });
  std::ranges::sort(files, std::greater(), &PrivateFolder::File::used);
  std::size_t total = allowance_;
  for (const PrivateFolder::File& file : files) {
    if (total + on_disk(file.bytes) <= capacity_) {
      total += on_disk(file.bytes);
    } else if (folder.remove(file.name)) {
      ++counters_.evictions;
    }
  }
}

std::string DiskCache::directory() const {
  const std::lock_guard lock(mutex_);
  return directory_;
}

void DiskCache::set_directory(const std::string& directory) {
  if (directory.find('\0') != std::string::npos)
    throw Error(Status::invalid_argument, "the cache directory has a null character, expected a path");
  // That fails for an empty path, or where the working directory is gone, and leaves no directory.
  std::error_code ignored;
  std::string absolute = std::filesystem::absolute(directory, ignored);
  const std::lock_guard lock(mutex_);
  directory_ = std::move(absolute);
  allowance_ = 0;
}

std::string DiskCache::obstacle() const {
  const std::string path = directory();
  return path.empty() ? "" : PrivateFolder(path).obstacle();
}

CacheCounters DiskCache::counters() const {
  const std::lock_guard lock(mutex_);
  return counters_;
}

}  // namespace primjit::detail
