// Turns functions that throw Failure into entry points that return a CUresult.
#pragma once

#include <functional>
#include <map>
#include <string_view>

namespace stand_in {

// Takes the lock, counts the call, fails it if a test asked for that, and otherwise runs `body`.
int enter(std::string_view name, const std::function<void()>& body);

class EntryPoints {
 public:
  template <auto function> void add(std::string_view name) { add<function>(name, function); }

  std::map<std::string_view, void*> addresses;

 private:
  template <auto function, class... Arguments> void add(std::string_view name, void (*)(Arguments...)) {
    static const std::string_view own_name = name;
    const auto call = [](Arguments... arguments) { return enter(own_name, [&] { function(arguments...); }); };
    addresses[name] = reinterpret_cast<void*>(+call);
  }
};

void add_error_functions(EntryPoints& table);
void add_device_functions(EntryPoints& table);
void add_stream_functions(EntryPoints& table);
void add_graph_functions(EntryPoints& table);
void add_memory_functions(EntryPoints& table);
void add_module_functions(EntryPoints& table);
void add_tensor_map_functions(EntryPoints& table);

}  // namespace stand_in
