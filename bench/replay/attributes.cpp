#include "bench/replay/attributes.hpp"

#include "bench/problem/algorithms.hpp"
#include "bench/problem/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace primjit::bench {
namespace {

void add_link(std::string& chain, std::string_view link) {
  chain.append(chain.empty() ? "" : "+").append(link);
}

/// "scratchpad_mode:user;post_ops:'sum;eltwise_relu;';" becomes "attr-scratchpad:user
/// attr-post-ops:sum+eltwise_relu+".
std::string in_later_spelling(std::string_view field) {
  std::string text;
  char separator = 0;  // Of the entries, inside quotes.
  for (const char c : field) {
    if (c == '\'') {
      separator = separator != 0 ? '\0' : text.ends_with("post_ops:") ? ';' : '_';
    } else {
      text += separator != 0 && c == separator ? '+' : c == ';' ? ' ' : c;
    }
  }
  return text;
}

std::string later_key(std::string_view key) {
  if (key == "scratchpad_mode") return "attr-scratchpad";
  if (key == "group_size") return "group";
  if (!is_among(key, "oscale scales zero_points post_ops")) return std::string(key);
  std::string later = fmt::format("attr-{}", key);
  std::ranges::replace(later, '_', '-');
  return later;
}

std::string post_op_of(std::string_view step, std::string_view dst_type) {
  std::vector<std::string_view> fields = split(step, ':');
  const auto first = [&](std::size_t count) {
    return fmt::to_string(fmt::join(std::span(fields).first(std::min(count, fields.size())), ":"));
  };
  if (fields[0] == "sum") return first(fields.back() == dst_type ? 3 : 4);
  if (fields[0] == "binary_select" && fields.size() > 2)
    return fmt::format("select:{}.{}", fields[1], fields[2]);
  // A problem has no place for an operand's strides.
  if (fields[0].starts_with("binary_")) return first(4);
  if (!fields[0].starts_with("eltwise_")) return std::string(step);
  const std::string factor = fields.size() > 3 ? fmt::format("+linear:{}", fields[3]) : "";
  fields.resize(3, "0");
  return todays_function(fields[0], fields[1], fields[2]) + factor;
}

/// TENSOR:MASK, then perhaps a value, a type and groups. Values are left out, so that layers which differ in
/// nothing else are one problem.
std::string quantization_of(std::string_view chain) {
  std::string result;
  for (const std::string_view entry : split_chain(chain)) {
    const std::vector<std::string_view> fields = split(entry, ':');
    // 1.x calls both sources of a binary operation src.
    const bool is_second = fields[0] == "src" && result.starts_with("src:");
    add_link(result, is_second ? "src1" : fields[0] == "src0" ? "src" : fields[0]);
    for (std::size_t i = 1; i < fields.size(); ++i) {
      const bool is_value = i == 2 && fields[i].find_first_of("-*0123456789") == 0;
      if (!is_value && fields[i] != "host_scalar") result.append(":").append(fields[i]);
    }
  }
  return result;
}

}  // namespace

LoggedValues parse_logged_values(std::string_view field) {
  const std::string text = in_later_spelling(field);
  LoggedValues values;
  for (const std::string_view word : split(text, ' ')) {
    const std::string_view key = word.substr(0, word.find(':'));
    if (!word.empty()) values[later_key(key)] = word.substr(std::min(key.size() + 1, word.size()));
  }
  return values;
}

std::string todays_function(std::string_view algorithm, std::string_view alpha, std::string_view beta) {
  const std::string name = bare_algorithm(algorithm);
  if (name == "bounded_relu") return fmt::format("clip:0:{}", alpha);
  if (name == "gelu") return "gelu_tanh:0:0";
  if (name == "logsigmoid") return "soft_relu:-1:0";
  // Before 3.0 these two had no parameters.
  if (name == "soft_relu" && alpha == "0") return "soft_relu:1:0";
  if (name == "hardswish" && alpha == "0") return "hardswish:0.166667:0.5";
  return fmt::format("{}:{}:{}", name, alpha, beta);
}

LoggedValues attribute_options(const LoggedValues& attributes, const Driver& driver,
                               std::string_view dst_type) {
  LoggedValues options;
  for (const auto& [key, value] : attributes) {
    if (key == "attr-post-ops") {
      for (const std::string_view step : split_chain(value)) {
        if (!step.empty()) add_link(options["--" + key], post_op_of(step, dst_type));
      }
    } else if (is_among(key, "attr-scales attr-zero-points")) {
      add_link(options["--" + key], quantization_of(value));
    } else if (key == "attr-oscale") {
      const std::string_view mask = split(value, ':')[0];
      add_link(options["--attr-scales"], !driver.has_weights() ? fmt::format("src:{}", mask)
                                         : mask == "0"         ? "wei:common"
                                                               : "wei:per_oc");
    } else if (is_among(key, "attr-scratchpad attr-fpmath attr-deterministic")) {
      options["--" + key] = value;
    } else if (!is_among(key, "attr-acc-mode rnn_data_qparams lda ldb")) {
      reject("primjit does not have {}", key);
    }
  }
  return options;
}

}  // namespace primjit::bench
