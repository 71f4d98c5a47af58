#include "cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

namespace primjit::detail {
namespace {

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Without O_NONBLOCK, a named pipe in an entry's place would stop the process.
Stream open_in(int folder, const std::string& name, int flags, const char* mode) {
  const int file = openat(folder, name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  Stream stream(file >= 0 ? fdopen(file, mode) : nullptr, std::fclose);
  if (file >= 0 && !stream) close(file);
  return stream;
}

// Empty if only this user can write it.
std::string exposure_of(const struct stat& status) {
  if (status.st_uid != geteuid()) return fmt::format("it belongs to another user ({})", status.st_uid);
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return {};
  return fmt::format("others can write it (mode {:o}, expected 700)", status.st_mode & 07777);
}

}  // namespace

PrivateFolder::PrivateFolder(const std::filesystem::path& path) {
  const auto attempt = [&] { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
  int folder = attempt();
  int error = errno;
  if (folder < 0 && error == ENOENT) {
    std::filesystem::path start;
    for (const std::filesystem::path& part : path) {
      start /= part;
      if (mkdir(start.c_str(), 0700) != 0 && errno != EEXIST && error == ENOENT) error = errno;
    }
    folder = attempt();
  }
  if (folder < 0) {
    obstacle_ = "it cannot be opened or created: " + std::generic_category().message(error);
    return;
  }
  struct stat status{};
  obstacle_ = fstat(folder, &status) == 0 ? exposure_of(status) : "its owner cannot be found out";
  if (obstacle_.empty()) {
    descriptor_ = folder;
  } else {
    close(folder);
  }
}

PrivateFolder::~PrivateFolder() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<std::string> PrivateFolder::read(const std::string& name, std::size_t most_bytes) const {
  const Stream stream = open_in(descriptor_, name, O_RDONLY, "r");
  struct stat status{};
  if (!stream || fstat(fileno(stream.get()), &status) != 0 || !S_ISREG(status.st_mode) ||
      !exposure_of(status).empty() || std::cmp_greater(status.st_size, most_bytes))
    return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), stream.get()) != bytes.size()) return std::nullopt;
  futimens(fileno(stream.get()), nullptr);
  return bytes;
}

bool PrivateFolder::write(const std::string& name, const std::string& draft, std::string_view bytes) const {
  // Writing past this limit would raise SIGXFSZ, which ends the process.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) return false;
  Stream stream = open_in(descriptor_, draft, O_WRONLY | O_CREAT | O_EXCL, "w");
  if (!stream) return false;
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size();
  if (std::fclose(stream.release()) == 0 && written &&
      renameat(descriptor_, draft.c_str(), descriptor_, name.c_str()) == 0)
    return true;
  remove(draft);
  return false;
}

bool PrivateFolder::remove(const std::string& name) const {
  return unlinkat(descriptor_, name.c_str(), 0) == 0;
}

std::vector<PrivateFolder::File> PrivateFolder::list() const {
  dirent** entries = nullptr;
  const int count = scandirat(descriptor_, ".", &entries, nullptr, nullptr);
  const std::shared_ptr<void> owner(entries, [=](void* all) {
    for (int i = 0; i < count; ++i) std::free(entries[i]);
    std::free(all);
  });
  std::vector<File> files;
  for (int i = 0; i < count; ++i) {
    struct stat status{};
    if (fstatat(descriptor_, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
      files.push_back({entries[i]->d_name,
                       static_cast<std::size_t>(status.st_size),
                       {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  return files;
}

}  // namespace primjit::detail
