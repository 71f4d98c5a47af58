#include "bindings/python/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace primjit::python {
namespace {

struct ArgNames {
  ArgNames() {
    for (int i = static_cast<int>(Arg::src); i <= static_cast<int>(Arg::diff_projection_weights); ++i)
      add_tensor(static_cast<Arg>(i), to_string(static_cast<Arg>(i)));
    for (int i = 1; i < max_sources; ++i) add_tensor(src_arg(i), fmt::format("src_{}", i));
    for (int i = 0; i < static_cast<int>(max_post_ops); ++i) {
      add(post_op_arg(i), fmt::format("post_op_{}", i));
      add(post_op_condition_arg(i), fmt::format("condition_{}", i));
    }
  }

  void add(Arg arg, const std::string& name) {
    names[arg] = name;
    args[name] = arg;
  }
  void add_tensor(Arg arg, const std::string& name) {
    add(arg, name);
    add(scales_arg(arg), name + "_scales");
    add(zero_points_arg(arg), name + "_zero_points");
  }

  std::map<Arg, std::string> names;
  std::map<std::string, Arg, std::less<>> args;
};

const ArgNames& arg_names() {
  static const ArgNames names;
  return names;
}

}  // namespace

std::size_t position_in(const std::vector<std::string_view>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  throw Error(Status::invalid_argument, fmt::format("\"{}\" is none of {}", name, fmt::join(names, ", ")));
}

template <> DataType parse<DataType>(std::string_view name) {
  static const std::map<std::string_view, DataType> numpys = {
      {"float32", f32}, {"float64", f64}, {"float16", f16}, {"bfloat16", bf16},
      {"int8", s8},     {"uint8", u8},    {"int16", s16},   {"uint16", u16},
      {"int32", s32},   {"uint32", u32},  {"int64", s64},   {"uint64", u64}};
  const auto found = numpys.find(name);
  return found != numpys.end() ? found->second : parse_data_type(name);
}

std::string name_of(Arg arg) { return arg_names().names.at(arg); }

template <> Arg parse<Arg>(std::string_view name) {
  const auto found = arg_names().args.find(name);
  if (found != arg_names().args.end()) return found->second;
  throw Error(
      Status::invalid_argument,
      fmt::format("\"{}\" names no argument; they are like src, src_1, weights, post_op_0 and src_scales",
                  name));
}

std::string name_of(const Engine& engine) {
  return engine.kind() == Engine::Kind::cpu ? "cpu" : fmt::format("cuda:{}", engine.index());
}

template <> Engine parse<Engine>(std::string_view name) {
  if (name == "cpu") return Engine::cpu();
  if (name == "cuda") return Engine::gpu();
  if (name.starts_with("cuda:")) {
    int index = 0;
    const auto [end, error] = std::from_chars(name.data() + 5, name.data() + name.size(), index);
    if (error == std::errc() && end == name.data() + name.size()) return Engine::gpu(index);
  }
  throw Error(Status::invalid_argument, fmt::format("device is \"{}\", expected cpu, cuda or cuda:N", name));
}

}  // namespace primjit::python
