#include "bench/replay/translate.hpp"

#include "bench/problem/reader.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"
#include "bench/replay/attributes.hpp"
#include "bench/replay/tensors.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace primjit::bench {
namespace {

constexpr std::size_t absent = std::string::npos;

const Driver& driver_of(std::string_view kind) {
  constexpr std::string_view kinds =
      "conv|convolution deconv|deconvolution ip|inner_product matmul|gemm_api pool|pooling|pooling_v2 "
      "softmax|softmax_v2|logsoftmax bnorm|batch_normalization "
      "lnorm|layer_normalization|layer_normalization_v2 "
      "gnorm|group_normalization";
  const std::optional<std::size_t> position = find_choice(kind, kinds);
  const Driver* driver = find_driver(fmt::format("--{}", position ? choice_name(*position, kinds) : kind));
  if (driver == nullptr) reject("primjit does not have the primitive '{}'", kind);
  return *driver;
}

std::size_t rank_of(const LoggedTensor& tensor) {
  return std::min(tensor.tag.find_first_of("0123456789"), tensor.tag.size());
}

class Translation {
 public:
  explicit Translation(const Record& record)
      : driver_(driver_of(record.kind)),
        tensors_(parse_logged_tensors(record.tensors)),
        auxiliary_(parse_logged_values(record.auxiliary)),
        shape_(record.shape) {
    const LoggedValues attributes = parse_logged_values(record.attributes);
    options_ = attribute_options(attributes, driver_, dst().type);
    if (record.kind == "gemm_api") take_leading_dimensions(attributes);
    if (record.kind == "logsoftmax") auxiliary_["alg"] = "logsoftmax";
    modernize_shape();
    add_pass(record.pass);
    add_tensors();
    add_parameters();
    if (is("rnn")) add_rnn();
    if (is("sdpa")) add_attention_mask();
  }

  std::vector<Token> tokens() const {
    std::vector<Token> tokens = {{fmt::format("--{}", driver_.name)}};
    for (const auto& [key, value] : options_) tokens.push_back({fmt::format("{}={}", key, value)});
    tokens.push_back({shape_});
    return tokens;
  }

 private:
  bool is(std::string_view drivers) const { return is_among(driver_.name, drivers); }

  const LoggedTensor* find(std::string_view names) const {
    const auto found =
        std::ranges::find_if(tensors_, [&](const LoggedTensor& each) { return is_among(each.name, names); });
    return found == tensors_.end() ? nullptr : &*found;
  }

  const LoggedTensor& dst() const {
    const LoggedTensor* found = find("dst dst_layer");
    return found != nullptr ? *found : tensors_[0];
  }

  std::string auxiliary(std::string_view key, std::string_view otherwise = "") const {
    const auto found = auxiliary_.find(key);
    return found == auxiliary_.end() ? std::string(otherwise) : found->second;
  }

  /// Does nothing where the driver has no such option.
  void offer(std::string_view key, const std::string& value) {
    if (!value.empty() && driver_.takes(key)) options_[std::string(key)] = value;
  }

  void take_leading_dimensions(const LoggedValues& attributes) {
    for (LoggedTensor& matrix : tensors_) {
      const auto found = attributes.find(matrix.name == "src" ? "lda" : matrix.name == "wei" ? "ldb" : "ldc");
      if (found != attributes.end())
        matrix.strides = matrix.tag == "ab" ? found->second + "x1" : "1x" + found->second;
    }
  }

  void modernize_shape() {
    const std::string logged = shape_;
    const std::vector<std::string_view> parts = split(logged, ' ');
    shape_ = parts[0];  // Early versions add dst.
    if (is("resampling") && parts.size() > 1) {
      const Dims output = parse_dims(parts[1]);
      const Dims input = parse_dims(parts[0]);
      if (output.size() < 3 || output.size() > 5 || input.size() != output.size())
        reject("'{}' is no resampling", logged);
      shape_ =
          image_text(input) + spatial_text('o', Dims(std::span(output.begin() + 2, output.end())), false);
    } else if (is("binary") && std::ranges::count(shape_, ':') == 2) {
      shape_.erase(shape_.rfind(':'));
    } else if (is("matmul") && shape_.find('m') != absent) {
      const KeyedShape sizes(shape_, "b m n k");
      shape_ =
          fmt::format("{0}{1}x{3}:{0}{3}x{2}", sizes.has("b") ? fmt::format("{}x", sizes.required("b")) : "",
                      sizes.required("m"), sizes.required("n"), sizes.required("k"));
    } else if (is("rnn") && shape_.find("dlc") != absent) {
      shape_.erase(shape_.find("dlc"));
      if (const std::size_t at = shape_.find("dic"); at != absent) shape_.replace(at, 3, "dhc");
    } else if (const std::size_t at = shape_.find("_ih1oh1k"); at != absent && rank_of(tensors_[0]) == 3) {
      shape_.erase(at, shape_.find('_', at + 1) - at);
    } else if (is("ip") && shape_.find("iw") == absent) {
      // 1.0 gives the product of a spatial source's sizes.
      for (LoggedTensor& tensor : tensors_) tensor.is_any = tensor.is_any || rank_of(tensor) > 2;
    }
    if (is("concat") && !auxiliary_.contains("axis"))
      reject("this version logs neither the axis nor the sources of a concat");
  }

  void add_pass(std::string_view pass) {
    if (pass == "undef") return;
    const std::size_t position =
        parse_choice(pass, "forward_training forward_inference backward_data backward_weights backward");
    const std::string name(choice_name(position, "FWD_D FWD_I BWD_D BWD_W BWD_DW"));
    offer("--dir", name);
    offer("--prop", name);
  }

  /// The sources, any weights, and dst.
  std::vector<LoggedTensor> operands() const {
    std::vector<LoggedTensor> result = {tensors_[0]};
    const std::string_view others = is("concat sum binary") ? "src"
                                    : is("sdpa")            ? "key val"
                                                            : "wei wei_layer";
    for (const LoggedTensor& tensor : std::span(tensors_).subspan(1)) {
      if (is_among(tensor.name, others) && (is("concat sum sdpa") || result.size() < 2))
        result.push_back(tensor);
    }
    if (is("sdpa") ? result.size() != 3 : driver_.has_weights() && result.size() != 2)
      reject("the line lacks some of the tensors of a {}", driver_.name);
    result.push_back(dst());
    return result;
  }

  void add_tensors() {
    std::vector<std::string> types;
    std::vector<std::string> tags;
    std::vector<std::string> strides;
    const std::vector<LoggedTensor> all = operands();
    for (const LoggedTensor& tensor : all) {
      // Only a product chooses the layouts of its inputs.
      const bool may_choose = driver_.has_weights() || (&tensor == &all.back() && !is("reorder"));
      if (tensor.tag.empty() && !may_choose)
        reject("the {} has a layout that only oneDNN knows", tensor.name);
      const bool is_any = may_choose && (tensor.is_any || tensor.tag.empty());
      types.push_back(tensor.type);
      strides.push_back(is_any ? "" : tensor.strides);
      tags.push_back(is_any || !tensor.strides.empty() ? "any" : tensor.tag);
    }
    const auto joined = [](std::span<const std::string> values) {
      return fmt::to_string(fmt::join(values, ":"));
    };
    const std::size_t sources = all.size() - (driver_.has_weights() ? 2 : 1);
    // A sum counts its sources by their tags.
    const auto brief = [&](std::span<const std::string> values) {
      return std::ranges::count(values, values[0]) == std::ssize(values) ? values[0] : joined(values);
    };
    offer("--dt", brief(types));
    offer("--sdt", brief(std::span(types).first(sources)));
    offer("--ddt", types.back());
    offer("--tag", is("rnn") ? joined(tags) : brief(tags));
    offer("--stag",
          is("sum") ? joined(std::span(tags).first(sources)) : brief(std::span(tags).first(sources)));
    offer("--wtag", tags[1]);
    offer("--dtag", tags.back());
    for (std::size_t i = 0; i < sources && is("sdpa"); ++i) offer(fmt::format("--{}tag", "qkv"[i]), tags[i]);
    if (joined(strides).size() >= strides.size()) offer("--strides", joined(strides));

    if (const LoggedTensor* bias = find("bia")) {
      offer("--bia-dt", bias->type);
      offer("--bia_mask", bias->mask);
    }
    if (const LoggedTensor* scale = find("scale shift")) offer("--ss_dt", scale->type);
    if (const LoggedTensor* stats = find("stats"); stats != nullptr && !stats->is_any)
      offer("--stat_tag", stats->tag);
  }

  void add_parameters() {
    const std::string algorithm = auxiliary("alg");
    if (is("eltwise")) {
      // 1.0 has the parameters after the name.
      const std::string logged =
          fmt::format("{}:{}:{}", algorithm, auxiliary("alpha", "0"), auxiliary("beta", "0"));
      const std::vector<std::string_view> old = split(logged, ':');
      const std::string function = todays_function(old[0], old[1], old[2]);
      const std::vector<std::string_view> parts = split(function, ':');
      offer("--alg", std::string(parts[0]));
      if (parts[1] != "0") offer("--alpha", std::string(parts[1]));
      if (parts[2] != "0") offer("--beta", std::string(parts[2]));
    } else {
      offer("--alg", algorithm.ends_with("winograd")             ? "AUTO"
                     : algorithm.starts_with("softmax_accurate") ? "SOFTMAX"
                                                                 : algorithm);
    }
    offer("--axis", auxiliary("axis"));
    offer("--group", auxiliary("group"));
    if (algorithm.starts_with("reduction_norm")) {
      offer("--p", auxiliary("p"));
      offer("--eps", auxiliary("eps"));
    }
    if (is("bnorm lnorm gnorm")) offer("--flags", normalization_flags());
  }

  /// Before 3.0, S stands for scale and shift together. 1.0 gives G, S and R as bits.
  std::string normalization_flags() const {
    std::string flags = auxiliary("flags");
    if (flags.find_first_of("0123456789") == 0) {
      const std::int64_t bits = parse_integer(flags, 0, 7);
      flags = fmt::format("{}{}{}", (bits & 1) != 0 ? "G" : "", (bits & 2) != 0 ? "S" : "",
                          (bits & 4) != 0 ? "R" : "");
    }
    if (const std::size_t at = flags.find('S'); at != absent) flags.replace(at, 1, "CH");
    return flags;
  }

  void add_rnn() {
    // 1.0 joins the two: vanilla_lstm_unidirectional_left2right.
    const std::string algorithm = auxiliary("alg");
    offer("--alg",
          algorithm.substr(0, std::min(algorithm.find("_unidirectional"), algorithm.find("_bidirectional"))));
    const std::string direction = auxiliary("direction", algorithm);
    const std::string activation = auxiliary("activation");
    offer("--direction", direction.substr(direction.rfind('_') + 1));
    offer("--activation", activation.substr(activation.rfind('_') + 1));
    if (find("wei_peephole") != nullptr) offer("--with-peephole", "true");
    if (find("wei_proj") != nullptr) offer("--with-projection", "true");
    const std::string& type = tensors_[0].type;
    if (const LoggedTensor* bias = find("bias");
        is_among(type, "bf16 f16") && bias != nullptr && bias->type == "f32") {
      options_.erase("--dt");
      offer("--cfg", type + "f32");
    }
    if (const LoggedTensor* state = find("src_iter dst_iter");
        is_among(type, "u8 s8") && state != nullptr && state->type == "f32") {
      options_.erase("--dt");
      offer("--cfg", fmt::format("f32{}f32{}", type, dst().type));
    }
  }

  void add_attention_mask() {
    std::string mask = auxiliary("msk");
    std::ranges::replace(mask, ':', '_');
    offer("--mask", mask.ends_with('d') ? "buffer_" + mask : mask);
    if (const LoggedTensor* tensor = find("msk")) offer("--mdt", tensor->type);
  }

  const Driver& driver_;
  std::vector<LoggedTensor> tensors_;
  LoggedValues auxiliary_;
  std::string shape_;
  LoggedValues options_;
};

std::vector<Token> tokens_of(const Record& record) {
  if (!record.is_ours) return Translation(record).tokens();
  std::vector<Token> tokens;
  for (const std::string_view word : split(record.shape, ' ')) {
    if (!word.empty()) tokens.push_back({std::string(word)});
  }
  return tokens;
}

}  // namespace

Problem problem_of(const Record& record) {
  if (!record.seconds) reject("the line is cut short, garbled, or of an unknown version, such as oneDNN 0.x");
  std::vector<Problem> problems;
  try {
    problems = read_problems(tokens_of(record));
  } catch (const InputError& error) {
    reject("{}", std::string_view(error.what()).substr(place_of({}).size() + 2));
  }
  if (problems.size() != 1) reject("the line describes {} problems, expected one", problems.size());
  request_of(problems[0]);
  return std::move(problems[0]);
}

}  // namespace primjit::bench
