#include "bench/measure/arguments.hpp"
#include "bench/measure/data.hpp"
#include "bench/problem/text.hpp"
#include "bench/versus/contender.hpp"

#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <memory>

static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP, "the comparison needs oneDNN built for OpenMP");

namespace primjit::bench {
namespace {

using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Describe = std::function<dnnl::primitive_desc_base()>;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::memory::dims convert(const Dims& dims, std::int64_t offset = 0) {
  dnnl::memory::dims converted;
  for (const std::int64_t value : dims) converted.push_back(value + offset);
  return converted;
}

dnnl::memory::data_type convert(DataType type) {
  using Type = dnnl::memory::data_type;
  for (const Type peer :
       {Type::f32, Type::f64, Type::f16, Type::bf16, Type::s32, Type::s8, Type::u8, Type::s4, Type::u4}) {
    if (to_string(type) == dnnl_dt2str(dnnl::memory::convert_to_c(peer))) return peer;
  }
  reject("oneDNN has no type {}", to_string(type));
}

Desc convert(const MemoryDesc& desc) {
  if (!desc) return {};
  const dnnl::memory::dims dims = convert(desc.dims());
  const Layout& layout = desc.layout();
  if (layout.format == Format::any) return {dims, convert(desc.type()), Tag::any};
  if (layout.block_dims.empty()) return {dims, convert(desc.type()), convert(layout.strides)};
  // oneDNN makes blocked layouts only from its list of tags.
  for (int tag = dnnl_a; tag < dnnl_format_tag_last; ++tag) {
    Desc peer(dims, convert(desc.type()), static_cast<Tag>(tag), true);
    if (!peer || peer.get_format_kind() != dnnl::memory::format_kind::blocked) continue;
    const Layout theirs{Format::strided, peer.get_strides(), peer.get_inner_idxs(), peer.get_inner_blks()};
    if (MemoryDesc::from_layout(desc.dims(), desc.type(), theirs) == desc) return peer;
  }
  reject("oneDNN has no tag for {}", to_string(desc));
}

dnnl::algorithm find_algorithm(const std::string& name) {
  for (const int first : {dnnl_eltwise_relu, dnnl_binary_add}) {
    for (int value = first; value < first + 0x40; ++value) {
      if (name == dnnl_alg_kind2str(static_cast<dnnl_alg_kind_t>(value)))
        return static_cast<dnnl::algorithm>(value);
    }
  }
  reject("oneDNN has no {}", name);
}

dnnl::primitive_attr convert(const Attributes& attributes) {
  if (attributes.store_mode != StoreMode::assign) reject("oneDNN has no store modes");
  dnnl::post_ops chain;
  for (const PostOp& post_op : attributes.post_ops) {
    if (const auto* function = std::get_if<EltwisePostOp>(&post_op)) {
      const bool renamed = function->algorithm == EltwiseAlgorithm::softplus;
      chain.append_eltwise(
          find_algorithm(fmt::format("eltwise_{}", renamed ? "soft_relu" : to_string(function->algorithm))),
          function->alpha, function->beta);
    } else if (const auto* step = std::get_if<BinaryPostOp>(&post_op)) {
      if (step->condition) reject("the select post-op is not compared");
      chain.append_binary(find_algorithm(fmt::format("binary_{}", to_string(step->algorithm))),
                          convert(step->operand));
    } else {
      chain.append_sum(std::get<SumPostOp>(post_op).scale);
    }
  }
  dnnl::primitive_attr converted;
  converted.set_post_ops(chain);
  converted.set_deterministic(attributes.deterministic);
  if (attributes.scratchpad == ScratchpadMode::user)
    converted.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return converted;
}

// Each of these converts its arguments now, so that the time of creation is oneDNN's alone.

Describe describer(const Convolution& op, const dnnl::primitive_attr& attributes) {
  const auto algorithm = op.algorithm == ConvolutionAlgorithm::direct ? dnnl::algorithm::convolution_direct
                                                                      : dnnl::algorithm::convolution_auto;
  return
      [attributes, algorithm, src = convert(op.src), weights = convert(op.weights), bias = convert(op.bias),
       dst = convert(op.dst), strides = convert(op.strides), dilation = convert(op.dilation, -1),
       padding = convert(op.padding), padding_end = convert(op.padding_end)] {
        return dnnl::convolution_forward::primitive_desc(cpu(), dnnl::prop_kind::forward_inference, algorithm,
                                                         src, weights, bias, dst, strides, dilation, padding,
                                                         padding_end, attributes);
      };
}

Describe describer(const InnerProduct& op, const dnnl::primitive_attr& attributes) {
  return [attributes, src = convert(op.src), weights = convert(op.weights), bias = convert(op.bias),
          dst = convert(op.dst)] {
    return dnnl::inner_product_forward::primitive_desc(cpu(), dnnl::prop_kind::forward_inference, src,
                                                       weights, bias, dst, attributes);
  };
}

Describe describer(const Matmul& op, const dnnl::primitive_attr& attributes) {
  return [attributes, src = convert(op.src), weights = convert(op.weights), bias = convert(op.bias),
          dst = convert(op.dst)] {
    return dnnl::matmul::primitive_desc(cpu(), src, weights, bias, dst, attributes);
  };
}

Describe describer(const Reorder& op, const dnnl::primitive_attr& attributes) {
  return [attributes, src = convert(op.src), dst = convert(op.dst)] {
    return dnnl::reorder::primitive_desc(cpu(), src, cpu(), dst, attributes);
  };
}

Describe describer(const Gemm& /*op*/, const dnnl::primitive_attr& /*attributes*/) {
  reject("oneDNN has no gemm primitive");
}

Describe describer(const Request& request) {
  return std::visit([&](const auto& op) { return describer(op, convert(request.attributes)); },
                    request.operation);
}

int convert(Arg arg) {
  if (arg >= post_op_arg(0)) {
    return DNNL_ARG_ATTR_MULTIPLE_POST_OP(static_cast<int>(arg) - static_cast<int>(post_op_arg(0))) |
           DNNL_ARG_SRC_1;
  }
  switch (arg) {
    case Arg::src: return DNNL_ARG_SRC;
    case Arg::weights: return DNNL_ARG_WEIGHTS;
    case Arg::bias: return DNNL_ARG_BIAS;
    case Arg::dst: return DNNL_ARG_DST;
    default: reject("{} is not compared", to_string(arg));
  }
}

/// A primitive with its arguments in the layouts that it chose, in an array that is prepared once.
class Call {
 public:
  Call(const Request& request, const dnnl::primitive_desc_base& desc) : primitive_(desc.get()) {
    const PrimitiveDesc ours(request.operation, request.attributes, Engine::cpu());
    for (const Arg arg : ours.args()) {
      const Desc chosen = desc.query_md(dnnl::query::exec_arg_md, convert(arg));
      const dnnl::memory memory = add(convert(arg), chosen);
      copy(wrap(random_memory(request, arg, {chosen.get_dims(), ours.arg_desc(arg).type()})), memory);
      if (arg == Arg::dst) dst_ = memory;
    }
    if (desc.scratchpad_desc().get_size() > 0) add(DNNL_ARG_SCRATCHPAD, desc.scratchpad_desc());
  }

  void operator()() const {
    const dnnl_status_t status = dnnl_primitive_execute(
        primitive_.get(), stream_.get(), static_cast<int>(arguments_.size()), arguments_.data());
    dnnl::error::wrap_c_api(status, "oneDNN could not execute the primitive");
  }

  const dnnl::memory& dst() const { return dst_; }

  Memory result() {
    Memory plain({dst_.get_desc().get_dims(), f32}, Engine::cpu());
    copy(dst_, wrap(plain));
    return plain;
  }

 private:
  static dnnl::memory wrap(const Memory& memory) {
    return {convert(memory.desc()), cpu(), memory.data_handle()};
  }

  void copy(dnnl::memory from, dnnl::memory to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  dnnl::memory add(int arg, const Desc& desc) {
    const dnnl::memory& memory =
        memories_.emplace_back(desc, cpu(), buffers_.emplace_back(desc.get_size()).data());
    arguments_.push_back({arg, memory.get()});
    return memory;
  }

  dnnl::primitive primitive_;
  dnnl::stream stream_{cpu()};
  std::vector<Storage> buffers_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
  dnnl::memory dst_;
};

Contender creating(const Request& request, std::function<void()> prepare) {
  const Describe describe = describer(request);
  return {describe().impl_info_str(),
          work_of([=] { const dnnl::primitive primitive(describe().get()); }, std::move(prepare))};
}

}  // namespace

std::string start_onednn(Isa isa) {
  if (isa < cpu_info().isa && dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2) != dnnl::status::success) {
    reject("this oneDNN cannot be limited to AVX2");
  }
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

Contender onednn_execute(const Request& request) {
  const dnnl::primitive_desc_base desc = describer(request)();
  const auto call = std::make_shared<Call>(request, desc);
  return {desc.impl_info_str(),
          work_of([=] { (*call)(); },
                  restorer(request, call->dst().get_data_handle(), call->dst().get_desc().get_size())),
          [=] { return call->result(); }};
}

Contender onednn_create(const Request& request) {
  // The capacity is that of its kernel cache too.
  return creating(request, [capacity = dnnl::get_primitive_cache_capacity()] {
    dnnl::set_primitive_cache_capacity(0);
    dnnl::set_primitive_cache_capacity(capacity);
  });
}

Contender onednn_hit(const Request& request) { return creating(request, {}); }

}  // namespace primjit::bench
