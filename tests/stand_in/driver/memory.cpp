// Allocation, pools and copies.
#include <algorithm>
#include <cstring>

#include "driver/driver.hpp"
#include "driver/entry_points.hpp"

namespace stand_in {
namespace {

GlobalMemory& memory() { return driver().memory; }

Allocation& allocation_starting_at(Word address) {
  Allocation* found = memory().find(address);
  if (found == nullptr || found->base != address || found->released ||
      found->kind == Allocation::module_variable) {
    fail(Status::invalid_value, "{:#x} is not the start of a live allocation", address);
  }
  return *found;
}

// A graph keeps the addresses of its allocations between launches.
void release(Word address) {
  Allocation* allocation = memory().find(address);
  require(allocation != nullptr && allocation->usable, "memory is freed outside its lifetime in stream order",
          Status::illegal_address);
  allocation->usable = false;
  if (!allocation->in_graph) memory().free(address);
}

Word allocate_now(Allocation::Kind kind, std::size_t bytes) {
  const Context& context = current_context();
  check_safe_during_capture();
  require(bytes != 0, "the size is 0");
  return memory().allocate(kind, context.ordinal, bytes).base;
}

void allocate(Word* address, std::size_t bytes) {
  Word& result = output(address);
  result = allocate_now(Allocation::device_memory, bytes);
}

// Waits for the device, except for a pool's memory: work that still uses that will fault.
void free_device(Word address) {
  current_context();
  check_safe_during_capture();
  if (address == 0) return;
  Allocation& allocation = allocation_starting_at(address);
  require(allocation.kind != Allocation::pinned_memory, "the memory is the host's");
  if (allocation.kind == Allocation::device_memory) device_at(allocation.device).synchronize();
  allocation.released = true;
  allocation.usable = false;
  if (!allocation.in_graph) memory().free(address);
}

void allocate_pinned(Word* address, std::size_t bytes, unsigned flags) {
  require(address != nullptr && flags < 8, "a null result or unknown flags");
  *address = allocate_now(Allocation::pinned_memory, bytes);
}

void free_pinned(Word address) {
  current_context();
  check_safe_during_capture();
  if (address == 0) return;
  const Allocation& allocation = allocation_starting_at(address);
  require(allocation.kind == Allocation::pinned_memory, "the memory is a device's");
  device_at(allocation.device).synchronize();
  memory().free(address);
}

// CUmemPoolProps.
struct PoolProperties {
  int allocation_type, handle_types, location_type, device;
  void* security_attributes;
  std::size_t max_size;
  unsigned short usage;
  unsigned char reserved[54];
};

void create_pool(Handle* pool, const PoolProperties* properties) {
  constexpr int pinned = 1, on_device = 1;
  check_safe_during_capture();
  require(pool != nullptr && properties != nullptr, "a pointer is null");
  require(properties->allocation_type == pinned && properties->location_type == on_device,
          "a pool must be of pinned memory on a device");
  require(properties->handle_types == 0 && properties->security_attributes == nullptr &&
              properties->max_size == 0 && properties->usage == 0 &&
              std::ranges::count(properties->reserved, 0) == sizeof properties->reserved,
          "the stand-in needs the other properties to be 0");
  *pool = driver().pools.add(Pool{device_at(properties->device).ordinal});
}

void set_pool_attribute(Handle pool, int attribute, void* value) {
  constexpr int first_reuse_policy = 1, release_threshold = 4;
  check_safe_during_capture();
  driver().pools.at(pool);
  require(attribute >= first_reuse_policy && attribute <= release_threshold && value != nullptr,
          "an unknown attribute or a null value");
}

void trim_pool(Handle pool, std::size_t) {
  check_safe_during_capture();
  driver().pools.at(pool);
}

// When the last copy of its graph's tasks goes, so does an allocation that no launch has left live.
struct GraphAllocation {
  explicit GraphAllocation(Word base) : address(base) {}
  GraphAllocation(const GraphAllocation&) = delete;
  ~GraphAllocation() {
    Allocation& allocation = *memory().find(address);
    allocation.in_graph = false;
    if (!allocation.usable) memory().free(address);
  }
  Word address;
};

// Work goes to a stream only with a context current.
Stream& stream_for_work(Handle handle) {
  current_context();
  Stream& stream = stream_at(handle);
  stream.check_implicit_capture();
  require(!stream.capture || !stream.capture->invalidated, "", Status::capture_invalidated);
  return stream;
}

void allocate_in_order(Word* address, std::size_t bytes, Handle pool, Handle stream_handle) {
  Stream& stream = stream_for_work(stream_handle);
  if (!stream.capture) check_safe_during_capture();
  const int device = driver().pools.at(pool)->device;
  output(address) = 0;
  if (bytes == 0) return;
  Allocation& allocation = memory().allocate(Allocation::pool_memory, device, bytes);
  allocation.usable = false;
  std::shared_ptr<GraphAllocation> owner;
  if (stream.capture) {
    allocation.in_graph = stream.capture->graph->allocates = true;
    stream.capture->graph->unfreed.insert(allocation.base);
    owner = std::make_shared<GraphAllocation>(allocation.base);
  }
  stream.submit([base = allocation.base, owner] {
    if (Allocation* fresh = memory().find(base)) {
      fresh->usable = true;
      fresh->fill(base, fresh->size, 0xff);
    }
  });
  *address = allocation.base;
}

void free_in_order(Word address, Handle stream_handle) {
  Stream& stream = stream_for_work(stream_handle);
  if (!stream.capture) check_safe_during_capture();
  if (address == 0) return;
  Allocation& allocation = allocation_starting_at(address);
  require(allocation.kind != Allocation::pinned_memory, "the memory is the host's");
  require(!stream.capture || stream.capture->graph->unfreed.erase(address) != 0,
          "a capture can free only what it allocated");
  allocation.released = true;
  stream.submit([address] { release(address); });
}

// One side of a copy.
class Range {
 public:
  Range(Word address, std::size_t bytes) : address_(address), bytes_(bytes) {
    const Allocation* found = memory().find(address);
    pageable = found == nullptr;
    on_host = pageable || found->kind == Allocation::pinned_memory;
    if (pageable ? address == 0 || GlobalMemory::is_device_address(address)
                 : !found->contains(address, bytes) || (found->released && !found->in_graph)) {
      fail(Status::invalid_value, "{} bytes at {:#x} are not within a live allocation", bytes, address);
    }
  }

  std::uint8_t* data() const {
    return pageable ? reinterpret_cast<std::uint8_t*>(address_)
                    : memory().at(address_, bytes_).bytes(address_, bytes_);
  }

  bool pageable, on_host;

 private:
  Word address_;
  std::size_t bytes_;
};

// Pageable memory is read before the call returns, and a copy to it or within the host is waited
// for. A captured copy only keeps the addresses.
void copy(Word to, Word from, std::size_t bytes, Handle stream_handle) {
  Stream& stream = stream_for_work(stream_handle);
  if (bytes == 0) return;
  const Range target(to, bytes), source(from, bytes);
  require(to - from >= bytes && from - to >= bytes, "the ranges overlap");
  if (!stream.capture && source.pageable && !target.on_host) {
    return stream.submit([target, staged = std::vector(source.data(), source.data() + bytes)] {
      std::memcpy(target.data(), staged.data(), staged.size());
    });
  }
  stream.submit([=] { std::memcpy(target.data(), source.data(), bytes); });
  if (!stream.capture && (target.pageable || (target.on_host && source.on_host))) wait_for(stream.end());
}

void fill(Word address, unsigned char value, std::size_t bytes, Handle stream_handle) {
  Stream& stream = stream_for_work(stream_handle);
  if (bytes == 0) return;
  require(!Range(address, bytes).pageable, "the memory is pageable");
  stream.submit([=] { memory().at(address, bytes).fill(address, bytes, value); });
}

void copy_between_devices(Word to, Handle /*to_context*/, Word from, Handle /*from_context*/,
                          std::size_t bytes, Handle stream) {
  copy(to, from, bytes, stream);
}

void get_pointer_attribute(int* value, int attribute, Word address) {
  constexpr int memory_type = 2, device_pointer = 3, device_ordinal = 9, host = 1, device = 2;
  require(attribute == memory_type || attribute == device_pointer || attribute == device_ordinal,
          "the stand-in does not know the attribute");
  const Allocation* found = memory().find(address);
  require(found != nullptr && (!found->released || found->in_graph), "");
  if (attribute == device_pointer) {
    require(found->kind == Allocation::pinned_memory || found->device == current_context().ordinal, "");
    output(reinterpret_cast<Word*>(value)) = address;
    return;
  }
  output(value) = attribute == device_ordinal                ? found->device
                  : found->kind == Allocation::pinned_memory ? host
                                                             : device;
}

}  // namespace

void add_memory_functions(EntryPoints& table) {
  table.add<allocate>("cuMemAlloc");
  table.add<free_device>("cuMemFree");
  table.add<allocate_pinned>("cuMemHostAlloc");
  table.add<free_pinned>("cuMemFreeHost");
  table.add<create_pool>("cuMemPoolCreate");
  table.add<set_pool_attribute>("cuMemPoolSetAttribute");
  table.add<trim_pool>("cuMemPoolTrimTo");
  table.add<allocate_in_order>("cuMemAllocFromPoolAsync");
  table.add<free_in_order>("cuMemFreeAsync");
  table.add<copy>("cuMemcpyAsync");
  table.add<copy_between_devices>("cuMemcpyPeerAsync");
  table.add<fill>("cuMemsetD8Async");
  table.add<get_pointer_attribute>("cuPointerGetAttribute");
}

}  // namespace stand_in
