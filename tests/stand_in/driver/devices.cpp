// Devices and their primary contexts.
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "driver/driver.hpp"
#include "driver/entry_points.hpp"

namespace stand_in {
namespace {

// By the thread's number rather than thread_local, which may be gone when a late destructor calls.
std::map<std::uint64_t, std::vector<Context*>>& stacks() {
  static auto& instance = *new std::map<std::uint64_t, std::vector<Context*>>;
  return instance;
}

std::uint64_t thread_number() {
  static std::uint64_t last = 0;
  thread_local const std::uint64_t number = ++last;
  return number;
}

// What a block may opt in to; 0 for an unknown architecture.
unsigned shared_kilobytes(int capability) {
  switch (capability) {
    case 70: return 96;
    case 75: return 64;
    case 80:
    case 87: return 163;
    case 86:
    case 89:
    case 120:
    case 121: return 99;
    case 90:
    case 100:
    case 103:
    case 110: return 227;
    default: return capability > 121 ? 99 : capability >= 50 && capability < 70 ? 48 : 0;
  }
}

void initialize(unsigned flags) {
  require(flags == 0, "the flags must be 0");
  if (driver().initialized) return;
  const char* setting = std::getenv("PRIMJIT_STAND_IN_DEVICES");
  const std::string list = setting != nullptr && *setting != 0 ? setting : "90";
  require(list != "none", "", Status::no_device);
  driver().contexts.clear();
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    const int capability = std::atoi(item.c_str());
    if (std::to_string(capability) != item || shared_kilobytes(capability) == 0) {
      fail(Status::invalid_value, "PRIMJIT_STAND_IN_DEVICES has the unknown compute capability '{}'", item);
    }
    Context& context = driver().contexts.emplace_back();
    context.ordinal = driver().contexts.size() - 1;
    context.capability = capability;
    context.legacy = std::make_shared<Stream>(context, false);
  }
  driver().initialized = true;
}

void get_version(int* version) { output(version) = 13000; }
void get_count(int* count) { output(count) = driver().contexts.size(); }
void get_device(int* device, int ordinal) { output(device) = device_at(ordinal).ordinal; }

void get_name(char* name, int length, int device) {
  require(name != nullptr && length > 0, "there is no room for the name");
  std::snprintf(name, length, "stand-in sm_%d", device_at(device).capability);
}

int attribute_of(const Context& context, int attribute) {
  enum {
    max_threads_per_block = 1,
    max_shared_memory_per_block = 8,
    multiprocessor_count = 16,
    compute_capability_major = 75,
    compute_capability_minor = 76,
    max_shared_memory_per_block_optin = 97,
    memory_pools_supported = 115,
  };
  switch (attribute) {
    case max_threads_per_block: return 1024;
    case max_shared_memory_per_block: return 48 * 1024;
    case multiprocessor_count: return 4;
    case compute_capability_major: return context.capability / 10;
    case compute_capability_minor: return context.capability % 10;
    case max_shared_memory_per_block_optin: return context.max_shared_bytes();
    case memory_pools_supported: return 1;
    default: fail(Status::invalid_value, "the stand-in does not know attribute {}", attribute);
  }
}

void get_attribute(int* value, int attribute, int device) {
  output(value) = attribute_of(device_at(device), attribute);
}

void get_total_memory(std::size_t* bytes, int device) {
  device_at(device);
  output(bytes) = GlobalMemory::capacity;
}

void retain(Context** context, int device) {
  output(context) = &device_at(device);
  device_at(device).retained = true;
}

void push(Context* context) {
  bool known = false;
  for (const Context& other : driver().contexts) known |= &other == context && other.retained;
  require(known, "not a retained context", Status::invalid_context);
  stacks()[thread_number()].push_back(context);
}

void pop(Context** popped) {
  Context* context = current_context_if_any();
  require(context != nullptr, "no context is current", Status::invalid_context);
  if (popped != nullptr) *popped = context;
  std::vector<Context*>& stack = stacks()[thread_number()];
  stack.pop_back();
  if (stack.empty()) stacks().erase(thread_number());
}

void get_current(Context** context) { output(context) = current_context_if_any(); }

void synchronize() {
  Context& context = current_context();
  bool capturing = false;
  for (const auto& stream : context.streams) {
    if (stream->capture) capturing = stream->capture->invalidated = true;
  }
  require(!capturing, "a stream of the context is capturing", Status::capture_unsupported);
  context.synchronize();
}

}  // namespace

unsigned Context::max_shared_bytes() const { return shared_kilobytes(capability) * 1024; }

Context& Context::checked() {
  if (poison) throw Failure(*poison);
  return *this;
}

Context& device_at(int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(driver().contexts))
    fail(Status::invalid_device, "no device {}", ordinal);
  return driver().contexts[ordinal];
}

Context* current_context_if_any() {
  const auto found = stacks().find(thread_number());
  return found == stacks().end() ? nullptr : found->second.back();
}

Context& current_context() {
  Context* context = current_context_if_any();
  if (context == nullptr) fail(Status::invalid_context, "no context is current");
  return context->checked();
}

void add_device_functions(EntryPoints& table) {
  table.add<initialize>("cuInit");
  table.add<get_version>("cuDriverGetVersion");
  table.add<get_count>("cuDeviceGetCount");
  table.add<get_device>("cuDeviceGet");
  table.add<get_name>("cuDeviceGetName");
  table.add<get_attribute>("cuDeviceGetAttribute");
  table.add<get_total_memory>("cuDeviceTotalMem");
  table.add<retain>("cuDevicePrimaryCtxRetain");
  table.add<push>("cuCtxPushCurrent");
  table.add<pop>("cuCtxPopCurrent");
  table.add<get_current>("cuCtxGetCurrent");
  table.add<synchronize>("cuCtxSynchronize");
}

}  // namespace stand_in
