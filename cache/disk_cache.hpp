#pragma once

#include <primjit/settings.hpp>

#include <cstddef>
#include <functional>
#include <mutex>
#include <string>

namespace primjit::detail {

class PrivateFolder;

// A map from bytes to bytes in a folder that processes share, with a file for each entry. Whatever is wrong
// with the folder or a file only makes a value be built again. Any threads may use it at once; keeping fork
// away from its lock is the caller's job.
class DiskCache {
 public:
  using Bytes = std::function<std::string()>;

  // An empty directory keeps nothing.
  DiskCache(const std::string& directory, std::size_t capacity);

  // The value of key(), from build() if it is not kept. Without a directory, key() is not called.
  std::string get(const Bytes& key, const Bytes& build);

  // Absolute, so that it does not follow the working directory.
  std::string directory() const;
  void set_directory(const std::string& directory);
  // Why the directory is not used; empty if it is, or if there is none.
  std::string obstacle() const;
  // The entries and bytes are those that this object wrote.
  CacheCounters counters() const;

 private:
  void store(const PrivateFolder& folder, const std::string& name, const std::string& entry);
  void make_room(const PrivateFolder& folder);

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::string directory_;
  std::size_t allowance_ = 0;  // What may be written before the folder is measured again.
  CacheCounters counters_;
};

}  // namespace primjit::detail
