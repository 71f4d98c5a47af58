#include "runtime/shared_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail {
namespace {

// Repeats a system call that a signal has interrupted.
template <class Call> auto checked(std::string_view action, const Call& call) {
  for (;;) {
    if (const auto result = call(); result >= 0) return result;
    if (errno == EISDIR) invalid("it is a folder, expected a file");
    if (errno != EINTR)
      fail(Status::runtime_error, "cannot {}: {}", action, std::generic_category().message(errno));
  }
}

class File {
 public:
  // Opening a pipe does not wait for its other end.
  File(const std::string& path, int flags, std::string_view action)
      : descriptor_(
            checked(action, [&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); })) {}
  ~File() { close(descriptor_); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  struct stat status() const {
    struct stat result{};
    checked("read it", [&] { return fstat(descriptor_, &result); });
    if (!S_ISREG(result.st_mode))
      invalid("it is {}, expected a file", S_ISDIR(result.st_mode) ? "a folder" : "a device or a pipe");
    return result;
  }

  // Until it is closed. Returns false if `path` has come to name another file meanwhile.
  bool lock(const std::string& path) const {
    const struct stat own = status();
    checked("lock it", [&] { return flock(descriptor_, LOCK_EX); });
    struct stat named{};
    return stat(path.c_str(), &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino;
  }

  std::string text(std::size_t most_bytes) const {
    const auto size = static_cast<std::size_t>(status().st_size);
    if (size > most_bytes) invalid("it is larger than the limit of {} MiB", most_bytes >> 20);
    std::string bytes(size, '\0');
    std::size_t done = 0;
    while (const auto count =
               checked("read it", [&] { return read(descriptor_, bytes.data() + done, size - done); }))
      done += static_cast<std::size_t>(count);
    bytes.resize(done);
    return bytes;
  }

  void add(std::string_view bytes) const {
    // Writing past this limit would raise SIGXFSZ, which ends the process.
    if (rlimit limit{};
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && status().st_size + bytes.size() > limit.rlim_cur)
      fail(Status::runtime_error, "cannot write it: the process's files are limited to {} bytes",
           limit.rlim_cur);
    while (!bytes.empty()) {
      bytes.remove_prefix(static_cast<std::size_t>(
          checked("write it", [&] { return write(descriptor_, bytes.data(), bytes.size()); })));
    }
  }

  void fill(std::string_view bytes, const struct stat& model) const {
    // Only some processes may give a file away, and some file systems have no modes.
    [[maybe_unused]] const int is_alike =
        fchown(descriptor_, model.st_uid, model.st_gid) | fchmod(descriptor_, model.st_mode);
    add(bytes);
    checked("write it", [&] { return fsync(descriptor_); });
  }

 private:
  int descriptor_;
};

// Under the file's lock, so one name for the draft is enough, and what a killed process left does not pile
// up.
void replace(const std::filesystem::path& path, std::string_view text, const struct stat& model) {
  const std::string draft = path.string() + ".primjit-draft";
  unlink(draft.c_str());
  try {
    File(draft, O_WRONLY | O_CREAT | O_EXCL, "write in its folder").fill(text, model);
    checked("replace it", [&] { return rename(draft.c_str(), path.c_str()); });
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

std::string read_file(const std::string& path, std::size_t most_bytes) {
  return File(path, O_RDONLY, "read it").text(most_bytes);
}

void update_file(const std::string& path, std::size_t most_bytes,
                 const std::function<std::string(const std::string&)>& change) {
  // A child would keep the lock.
  const ForkGuard guard;
  std::error_code error;  // Opening the file reports it.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  for (;;) {
    const File file(path, O_RDWR | O_CREAT, "write it");
    if (!file.lock(path)) continue;
    const std::string text = change(file.text(most_bytes));
    if (text.size() > most_bytes) invalid("it would grow past the limit of {} MiB", most_bytes >> 20);
    // A link stays one.
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    if (error) fail(Status::runtime_error, "cannot write it: {}", error.message());
    return replace(real, text, file.status());
  }
}

void append_to_own_file(const std::string& path, std::string_view text) {
  const File file(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, "write it");
  if (file.status().st_uid != geteuid()) fail(Status::runtime_error, "it belongs to another user");
  file.add(text);
}

}  // namespace primjit::detail
