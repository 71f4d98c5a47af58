// oneDNN on steps, whose memories have their layouts already.

#include "bench/versus/onednn_convert.hpp"
#include "bench/versus/unfused.hpp"
#include "measure/timing.hpp"

namespace primjit::bench {
namespace {

using onednn::Convert;

/// A primitive with its arguments in an array that is prepared once.
struct BoundStep {
  dnnl::primitive primitive = {};
  std::vector<Argument> owners = {};
  std::vector<dnnl::memory> memories = {};
  std::vector<dnnl_exec_arg_t> arguments = {};
};

BoundStep bound(const dnnl::primitive& primitive, const Step& step) {
  BoundStep result{primitive, step.arguments};
  for (const auto& [arg, memory] : step.arguments) {
    result.memories.push_back(onednn::wrap(memory));
    result.arguments.push_back({onednn::arg_number(step.request, arg), result.memories.back().get()});
  }
  return result;
}

}  // namespace

Made onednn_make_all(std::span<const Step> steps) {
  Made made;
  std::vector<BoundStep> sequence;
  for (const Step& step : steps) {
    const onednn::Describe make_desc = describer(step.request, Convert());
    const Stopwatch watch;
    const dnnl::primitive_desc_base desc = make_desc();
    const dnnl::primitive primitive(desc.get());
    made.seconds += watch.seconds();
    made.impl.append(made.impl.empty() ? "" : "+").append(desc.impl_info_str());
    sequence.push_back(bound(primitive, step));
  }
  made.run = [sequence = std::move(sequence), stream = dnnl::stream(onednn::cpu())] {
    for (const BoundStep& step : sequence) onednn::execute(step.primitive, stream, step.arguments);
  };
  return made;
}

Made onednn_make(const Step& step) {
  if (std::holds_alternative<Attention>(step.request.operation)) return onednn_make_all(unfused(step, {}));
  return onednn_make_all({&step, 1});
}

MemoryDesc onednn_weights(const Request& request) {
  const dnnl::memory::desc chosen = describer(request, Convert())().weights_desc(0);
  return MemoryDesc::from_layout(chosen.get_dims(), std::get<Matmul>(request.operation).weights.type(),
                                 onednn::layout_of(chosen));
}

void empty_onednn_cache() {
  // The capacity is that of its kernel cache too.
  const int capacity = dnnl::get_primitive_cache_capacity();
  dnnl::set_primitive_cache_capacity(0);
  dnnl::set_primitive_cache_capacity(capacity);
}

}  // namespace primjit::bench
