#include "bench/replay/tensors.hpp"

#include "bench/problem/text.hpp"

#include <algorithm>

namespace primjit::bench {
namespace {

/// NAME:TYPE:PROPERTIES:KIND:TAG:STRIDES:FLAGS, or before 3.6 NAME_TYPE:PROPERTIES:KIND:TAG[:STRIDES]:FLAGS.
LoggedTensor tensor_of(std::string_view word) {
  std::vector<std::string_view> fields = split(word, ':');
  if (fields.size() < 4) reject("'{}' is not a memory descriptor", word);
  if (fields[2].find_first_not_of("apo0") != std::string_view::npos) {
    const std::string_view head = fields[0];
    const std::size_t end = std::min({head.find("_f8_"), head.find("_f4_"), head.rfind('_'), head.size()});
    fields[0] = head.substr(std::min(end + 1, head.size()));
    fields.insert(fields.begin(), head.substr(0, end));
  }
  fields.resize(std::max<std::size_t>(fields.size(), 6));
  if (fields[3] == "sparse") reject("primjit does not have sparse tensors");

  LoggedTensor tensor{std::string(fields[0]), std::string(fields[1])};
  tensor.is_any = fields[2].starts_with('a');
  if (fields[3] == "blocked") tensor.tag = fields[4];
  constexpr std::string_view digits = "0123456789";
  if (fields[5].find_first_of(digits) == 0 && tensor.tag.find_first_of(digits) == std::string::npos)
    tensor.strides = fields[5];
  if (const std::size_t at = word.find("_mask"); at != std::string_view::npos)
    tensor.mask = word.substr(at + 5);
  return tensor;
}

}  // namespace

std::vector<LoggedTensor> parse_logged_tensors(std::string_view field) {
  std::vector<LoggedTensor> tensors;
  for (std::string_view word : split(field, ' ')) {
    // 1.0 puts no space before an rnn's dst.
    if (const std::size_t at = word.find("f0dst_layer"); at != std::string_view::npos)
      word.remove_prefix(at + 2);
    if (word.empty()) continue;
    if (LoggedTensor tensor = tensor_of(word); tensor.type != "undef") tensors.push_back(std::move(tensor));
  }
  if (tensors.empty()) reject("the line has no memory descriptor");
  return tensors;
}

}  // namespace primjit::bench
