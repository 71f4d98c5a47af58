#include "tests/dnnl/support.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

namespace drop_in {
namespace {

constexpr memory::dim side = 300;

std::size_t count_of(const memory::desc& desc) {
  const memory::dims dims = desc.get_dims();
  return std::accumulate(dims.begin(), dims.end(), std::size_t{1}, std::multiplies());
}

void copy(const memory& from, const memory& to) {
  execute(reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

}  // namespace

const engine& cpu() {
  static const engine result(engine::kind::cpu, 0);
  return result;
}

memory::desc plain(const memory::dims& dims, Type type) { return {dims, type, memory::dims()}; }

memory filled(const memory::desc& desc, const Values& values) {
  EXPECT_EQ(values.size(), count_of(desc));
  Values all = values;
  all.resize(count_of(desc));
  memory result(desc, cpu());
  copy({plain(desc.get_dims(), Type::f64), cpu(), all.data()}, result);
  return result;
}

Values values_of(const memory& tensor) {
  Values values(count_of(tensor.get_desc()));
  copy(tensor, {plain(tensor.get_desc().get_dims(), Type::f64), cpu(), values.data()});
  return values;
}

dnnl_status_t status_of(const std::function<void()>& call) {
  try {
    call();
    return dnnl_success;
  } catch (const error& failure) {
    return failure.status;
  }
}

void execute(const primitive& code, const Args& args) {
  stream queue(cpu());
  code.execute(queue, args);
  queue.wait();
}

testing::AssertionResult agree(const Values& values, const Values& expected, double tolerance) {
  const auto near = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance;
  };
  if (std::ranges::equal(values, expected, near)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(values) << ", expected "
                                     << testing::PrintToString(expected);
}

Args check(const primitive_desc_base& pd, const Tensors& inputs, const Tensors& expected, const Args& args) {
  primitive_desc each;
  dnnl_primitive_desc_t clone = nullptr;
  error::wrap_c_api(dnnl_primitive_desc_clone(&clone, pd.get()), "clone");
  each.reset(clone);
  Args all;
  do {
    const auto desc_of = [&](int id) { return each.query_md(query::exec_arg_md, id); };
    all = args;
    for (const auto& [id, values] : inputs) all.emplace(id, filled(desc_of(id), values));
    for (const auto& [id, values] : expected) {
      if (!all.contains(id)) all.emplace(id, filled(desc_of(id), Values(values.size(), NAN)));
    }
    for (const int id : {DNNL_ARG_WORKSPACE, DNNL_ARG_SCRATCHPAD})
      all.emplace(id, memory(desc_of(id), cpu()));
    execute(primitive(each), all);
    for (const auto& [id, values] : expected)
      EXPECT_TRUE(agree(values_of(all.at(id)), values))
          << "argument " << id << " of " << each.impl_info_str();
  } while (each.next_impl());
  return all;
}

primitive_attr with_post_ops(const std::function<void(post_ops&)>& append) {
  post_ops chain;
  append(chain);
  primitive_attr attr;
  attr.set_post_ops(chain);
  return attr;
}

LargeProduct::LargeProduct()
    : code_({cpu(), plain({side, side}), plain({side, side}), plain({side, side})}),
      ones_(plain({side, side}), cpu()) {
  std::fill_n(ones_.map_data<float>(), side * side, 1.0F);
}

bool LargeProduct::operator()() const {
  std::vector<float> result(side * side);
  execute(code_, {{DNNL_ARG_SRC, ones_},
                  {DNNL_ARG_WEIGHTS, ones_},
                  {DNNL_ARG_DST, {ones_.get_desc(), cpu(), result.data()}}});
  return std::ranges::count(result, static_cast<float>(side)) == side * side;
}

int thread_count() {
  return static_cast<int>(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")));
}

}  // namespace drop_in
