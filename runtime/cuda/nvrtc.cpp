#include "runtime/cuda/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <thread>
#include <vector>

#include "runtime/cuda/driver.hpp"
#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail::cuda {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A driver loads cubins of its own major version and of older ones.
std::vector<std::string> library_names() {
  int driver = 13000;
  if (device_count() > 0) api().driver_version(&driver);
  if (driver < 13000) return {"libnvrtc.so.12"};
  return {"libnvrtc.so.13", "libnvrtc.so.12"};
}

// Where the build puts its own copy: beside the library, or near a program that has the library's objects in
// it.
std::filesystem::path own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool is_library = map != nullptr && *map->l_name != '\0';
  std::error_code ignored;
  const std::filesystem::path file =
      std::filesystem::canonical(is_library ? map->l_name : "/proc/self/exe", ignored);
  if (file.empty()) return {};
  return is_library ? file.parent_path() / "primjit" : file.parent_path().parent_path() / "lib/primjit";
}

// That copy, toolkits, and NVIDIA's wheels, beside our own or in the active Python environment.
std::vector<std::string> folder_patterns() {
  std::vector<std::string> patterns;
  const auto add = [&](const std::string& root, const char* rest) {
    if (!root.empty()) patterns.push_back(root + rest);
  };
  add(own_folder(), "");
  if (const auto package = own_folder().parent_path().parent_path(); package.filename() == "primjit")
    add(package.parent_path(), "/nvidia/{cu13,cuda_nvrtc}/lib");
  add(variable("CUDA_HOME"), "/lib64");
  add("/usr/local/cuda", "/lib64");
  add(variable("CONDA_PREFIX"), "/lib");
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    add(variable(name), "/lib/python3*/site-packages/nvidia/{cu13,cuda_nvrtc}/lib");
  return patterns;
}

void* open_library() {
  if (const std::string path = variable("PRIMJIT_NVRTC"); !path.empty()) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    fail(Status::unimplemented, "there is no NVRTC where PRIMJIT_NVRTC points: {}", dlerror());
  }
  const std::vector<std::string> names = library_names();
  const std::vector<std::string> patterns = folder_patterns();
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    for (const std::string& pattern : patterns) {
      glob_t found{};
      const std::shared_ptr<glob_t> owner(&found, globfree);
      glob((pattern + "/" + name).c_str(), GLOB_BRACE | GLOB_NOCHECK, nullptr, &found);
      for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
        if (void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) return library;
      }
    }
  }
  fail(Status::unimplemented,
       "there is no NVRTC: {} is not on the library path or in {}; PRIMJIT_NVRTC can name the file",
       fmt::join(names, " or "), fmt::join(patterns, ", "));
}

class Nvrtc {
 public:
  Nvrtc() : library_(open_library()) {
    call("nvrtcVersion", &major_, &minor_);
    if (major_ < 12)
      fail(Status::unimplemented, "NVRTC is version {}.{}, expected 12.0 or later", major_, minor_);
    // NVRTC asks for this sibling by its bare name, which finds it only if it is loaded already.
    const link_map* map = nullptr;
    dlinfo(library_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
    const std::filesystem::path folder = std::filesystem::path(map->l_name).parent_path();
    dlopen((folder / fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_)).c_str(),
           RTLD_NOW | RTLD_LOCAL);
    file_bytes_ = std::filesystem::file_size(map->l_name);
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    architectures_.resize(count);
    call("nvrtcGetSupportedArchs", architectures_.data());
  }

  std::string identity(const Architecture& architecture) const {
    return fmt::format("NVRTC {}.{} of {} bytes {}", major_, minor_, file_bytes_,
                       fmt::join(options(architecture), " "));
  }

  Compiled compile(const std::string& source, const Architecture& architecture) const {
    Handle program = nullptr;
    call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
    const std::shared_ptr<Handle> owner(&program,
                                        [this](Handle* handle) { attempt("nvrtcDestroyProgram", handle); });
    const std::vector<std::string> texts = options(architecture);
    std::vector<const char*> pointers;
    for (const std::string& text : texts) pointers.push_back(text.c_str());
    const int status =
        attempt("nvrtcCompileProgram", program, static_cast<int>(pointers.size()), pointers.data());
    const auto get = [&](const std::string& function) {
      std::size_t size = 0;
      call((function + "Size").c_str(), program, &size);
      std::string bytes(size, '\0');
      call(function.c_str(), program, bytes.data());
      return bytes;
    };
    const auto text = [&](const char* function) {
      const std::string bytes = get(function);
      return bytes.substr(0, bytes.find('\0'));
    };
    const std::string log = text("nvrtcGetProgramLog");
    if (status != 0) fail(status_of(status), "NVRTC cannot compile a kernel: {}\n{}", describe(status), log);
    const std::string ptx = text("nvrtcGetPTX");
    return {knows(architecture) ? get("nvrtcGetCUBIN") : ptx, ptx, log};
  }

 private:
  static Status status_of(int status) { return status == 1 ? Status::out_of_memory : Status::runtime_error; }
  const char* describe(int status) const { return attempt<const char*>("nvrtcGetErrorString", status); }

  template <class Result = int, class... Args> Result attempt(const char* name, Args... args) const {
    void* function = dlsym(library_, name);
    if (function == nullptr)
      fail(Status::unimplemented, "NVRTC has no {}: version 12.0 or later is needed", name);
    return reinterpret_cast<Result (*)(Args...)>(function)(args...);
  }
  template <class... Args> void call(const char* name, Args... args) const {
    if (const int status = attempt(name, args...); status != 0)
      fail(status_of(status), "{} failed: {}", name, describe(status));
  }

  bool knows(const Architecture& architecture) const {
    return std::ranges::count(architectures_, architecture.version) > 0;
  }

  // Products are fused only where the source says so, as on the CPU. -lineinfo leaves the code as it is, and
  // gives profilers the PTX.
  std::vector<std::string> options(const Architecture& architecture) const {
    int older = oldest_architecture;
    for (const int known : architectures_)
      older = known < architecture.version ? std::max(older, known) : older;
    std::vector<std::string> all{
        "--std=c++17",
        "-default-device",
        "--fmad=false",
        "-lineinfo",
        "--ptxas-options=-v",
        knows(architecture) ? "-arch=" + architecture.name() : fmt::format("-arch=compute_{}", older)};
    // From 12.9 on NVRTC has a cache of its own, for which it would start the driver.
    if (major_ * 100 + minor_ >= 1209) all.emplace_back("--no-cache");
    return all;
  }

  void* library_;
  int major_ = 0;
  int minor_ = 0;
  std::uintmax_t file_bytes_ = 0;  // Tells patch releases apart, which its version does not.
  std::vector<int> architectures_;
};

const Nvrtc& nvrtc() {
  static const Nvrtc& instance = *new Nvrtc;
  return instance;
}

// NVRTC's exit handlers destroy what a running compilation uses, and it adds more of them as it goes. Only
// the destructor of a thread_local object of the exiting thread comes before them all.
constinit std::atomic<bool> is_closed;
std::shared_mutex in_use;

[[gnu::constructor]] void close_when_main_exits() {
  struct Closer {
    ~Closer() {
      is_closed = true;
      const std::scoped_lock all_have_left(in_use);
    }
  };
  if (gettid() != getpid()) return;
  thread_local const Closer closer;
}

// A caller that is too late usually ends with the process. It fails only if something waits for it.
template <class Work> auto with_nvrtc(const Work& work) {
  {
    const ForkGuard guard;
    const std::shared_lock lock(in_use);
    if (!is_closed) {
      if (auto result = work(); !is_closed) return result;
    }
  }
  std::this_thread::sleep_for(std::chrono::seconds(5));
  fail(Status::runtime_error, "NVRTC cannot be used, since the process is exiting");
}

}  // namespace

Compiled compile(const std::string& source, const Architecture& architecture) {
  return with_nvrtc([&] { return nvrtc().compile(source, architecture); });
}

std::string compiler_identity(const Architecture& architecture) {
  return with_nvrtc([&] { return nvrtc().identity(architecture); });
}

}  // namespace primjit::detail::cuda
