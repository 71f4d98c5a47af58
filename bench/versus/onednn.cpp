#include "bench/problem/text.hpp"
#include "bench/versus/contender.hpp"
#include "bench/versus/onednn_attention.hpp"
#include "bench/versus/onednn_convert.hpp"
#include "bench/versus/step.hpp"
#include "measure/arguments.hpp"
#include "measure/data.hpp"

#include <primjit/primitive.hpp>

#include <cstring>
#include <map>
#include <memory>

static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP, "the comparison needs oneDNN built for OpenMP");

namespace primjit::bench {
namespace {

using onednn::conversion_for;
using onednn::Convert;
using onednn::cpu;
using onednn::wrap;
using Desc = dnnl::memory::desc;

std::string name_of(const dnnl::primitive_desc_base& desc, Convert convert) {
  return fmt::format("{}{}", desc.impl_info_str(), convert.widens ? " (f32)" : "");
}

/// A primitive with its arguments in the layouts that it chose, in an array that is prepared once.
class Call {
 public:
  Call(const Request& request, Convert convert)
      : ours_(describe(request)), desc_(describer(request, convert)()), primitive_(desc_.get()) {
    for (const Arg arg : ours_.args()) {
      if (arg != Arg::workspace) add_random(request, arg, ours_.arg_desc(arg), convert);
    }
    if (desc_.workspace_desc().get_size() > 0) add(Arg::workspace, desc_.workspace_desc());
    if (desc_.scratchpad_desc().get_size() > 0) add(Arg::scratchpad, desc_.scratchpad_desc());
    if (const auto forward = forward_pass_of(request)) {
      if (std::holds_alternative<Rnn>(request.operation)) complete_rnn(request, *forward, convert);
      take_results_of(Call(*forward, convert));
    }
    if (request.in_place) memories_[result_of(ours_)] = memories_.at(overwritten_by(result_of(ours_)));
    for (const auto& [arg, memory] : memories_)
      arguments_.push_back({onednn::arg_number(request, arg), memory.get()});
  }

  void operator()() const { onednn::execute(primitive_, stream_, arguments_); }

  const dnnl::primitive_desc_base& desc() const { return desc_; }
  const dnnl::memory& result() const { return memories_.at(result_of(ours_)); }

  Memory output(Arg arg) {
    Memory plain({memories_.at(arg).get_desc().get_dims(), f32}, Engine::cpu());
    copy(memories_.at(arg), wrap(plain));
    return plain;
  }

  std::vector<Movable> weights() const {
    std::vector<Movable> all;
    for (const Arg arg : weights_of(ours_)) {
      const dnnl::memory& memory = memories_.at(arg);
      all.push_back({{static_cast<const std::byte*>(memory.get_data_handle()), memory.get_desc().get_size()},
                     [=](void* copy) { memory.set_data_handle(copy); }});
    }
    return all;
  }

 private:
  void copy(dnnl::memory from, dnnl::memory to) {
    if (from.get_desc() == to.get_desc()) {
      std::memcpy(to.get_data_handle(), from.get_data_handle(), to.get_desc().get_size());
    } else {
      dnnl::reorder(from, to).execute(stream_, from, to);
      stream_.wait();
    }
  }

  const dnnl::memory& add(Arg arg, const Desc& desc) {
    return memories_[arg] = dnnl::memory(desc, cpu(), buffers_.emplace_back(desc.get_size()).data());
  }

  void add_random(const Request& request, Arg arg, const MemoryDesc& own, Convert convert) {
    const int number = onednn::arg_number(request, arg);
    // It has no descriptors for scales, zero points or a prelu post-op's weights, which are channels-last.
    Desc chosen = desc_.query_md(dnnl::query::exec_arg_md, number);
    if (arg > scales_arg({})) {
      chosen = convert(MemoryDesc({own.element_count()}, own.type()));
    } else if (chosen.is_zero()) {
      chosen = convert(tagged_desc(own.dims(), own.type(), "axb"));
    }
    // The values are rounded to primjit's type, also where oneDNN has a wider one.
    Memory values = random_memory(request, arg, {chosen.get_dims(), own.type()});
    if (chosen.get_data_type() == convert(f32))
      values = reorder(Stream(Engine::cpu()), values, {values.desc().dims(), f32});
    copy(wrap(values), add(arg, chosen));
  }

  /// oneDNN's backward pass reads every tensor of the forward pass, and adds to the parameters' gradients.
  void complete_rnn(const Request& request, const Request& forward, Convert convert) {
    const PrimitiveDesc pass = describe(forward);
    for (const Arg arg : pass.args()) {
      if (!memories_.contains(arg)) add_random(request, arg, pass.arg_desc(arg), convert);
    }
    for (const Arg arg : {Arg::diff_weights, Arg::diff_state_weights, Arg::diff_bias})
      std::memset(memories_.at(arg).get_data_handle(), 0, memories_.at(arg).get_desc().get_size());
  }

  void take_results_of(const Call& forward) {
    const auto is_result = [&](const auto& entry) {
      return forward.memories_.contains(entry.first) &&
             (entry.first == Arg::workspace ||
              std::ranges::count(outputs_of(forward.ours_), entry.first) > 0);
    };
    if (std::ranges::none_of(memories_, is_result)) return;
    forward();
    for (const auto& entry : memories_) {
      if (is_result(entry)) copy(forward.memories_.at(entry.first), entry.second);
    }
  }

  PrimitiveDesc ours_;
  dnnl::primitive_desc_base desc_;
  dnnl::primitive primitive_;
  dnnl::stream stream_{cpu()};
  std::vector<Storage> buffers_;
  std::map<Arg, dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

Contender creating(const Request& request, std::function<void()> prepare) {
  if (std::holds_alternative<Attention>(request.operation))
    return onednn::creating_attention(request, std::move(prepare));
  const Convert convert = conversion_for(request);
  const onednn::Describe make_desc = describer(request, convert);
  return {name_of(make_desc(), convert),
          work_of([=] { const dnnl::primitive primitive(make_desc().get()); }, std::move(prepare))};
}

}  // namespace

std::string start_onednn(Isa isa) {
  // Our AVX2 kernels use AVX-VNNI where the CPU has it, so oneDNN's may too.
  if (isa < cpu_info().isa && dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2_vnni) != dnnl::status::success) {
    reject("this oneDNN cannot be limited to AVX2");
  }
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

bool onednn_lacks_vnni() {
  const dnnl::cpu_isa isa = dnnl::get_effective_cpu_isa();
  return isa == dnnl::cpu_isa::avx2 || isa == dnnl::cpu_isa::avx512_core;
}

Contender onednn_execute(const Problem& problem) {
  const Request& request = request_of(problem);
  if (std::holds_alternative<Attention>(request.operation)) return onednn::attending(request);
  const Convert convert = conversion_for(request);
  const auto call = std::make_shared<Call>(request, convert);
  const dnnl::memory& result = call->result();
  return {
      name_of(call->desc(), convert),
      work_of([=] { (*call)(); }, restorer(request, result.get_data_handle(), result.get_desc().get_size())),
      [=](Arg arg) { return call->output(arg); }, call->weights()};
}

Contender onednn_create(const Problem& problem) { return creating(request_of(problem), empty_onednn_cache); }

Contender onednn_hit(const Problem& problem) { return creating(request_of(problem), {}); }

}  // namespace primjit::bench
