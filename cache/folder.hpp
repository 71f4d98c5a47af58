#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace primjit::detail {

// An open folder that only this user can write. Files are reached through the descriptor that was checked,
// so nobody can put another folder in its place meanwhile. Failures of the disk are results, not exceptions.
class PrivateFolder {
 public:
  struct File {
    std::string name;
    std::size_t bytes = 0;
    std::pair<std::int64_t, std::int64_t> used;  // When it was last written or read: seconds and nanoseconds.
  };

  // Creates what is missing of the path, for this user alone.
  explicit PrivateFolder(const std::filesystem::path& path);
  ~PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  // Why the folder may not be used; empty if it may. With an obstacle, every other member fails.
  const std::string& obstacle() const { return obstacle_; }

  // Nothing unless it is a regular file of at most `most_bytes`, which only this user can write.
  std::optional<std::string> read(const std::string& name, std::size_t most_bytes) const;
  // Writes `name` under the name `draft` first, so that a reader sees all of the bytes or none.
  bool write(const std::string& name, const std::string& draft, std::string_view bytes) const;
  bool remove(const std::string& name) const;
  // The regular files.
  std::vector<File> list() const;

 private:
  int descriptor_ = -1;
  std::string obstacle_;
};

}  // namespace primjit::detail
