#include "bench/problem/reader.hpp"

#include "bench/problem/drivers.hpp"
#include "bench/problem/matcher.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>
#include <map>

namespace primjit::bench {
namespace {

bool is_shape(const Token& token) { return !token.text.starts_with('-'); }

/// The entries after the first of a chain, or else of a list of tensors.
std::size_t further_parts(std::string_view text) {
  return std::ranges::count(text, text.find('+') != std::string_view::npos ? '+' : ':');
}

/// An option in force.
struct Setting {
  const Token* token = nullptr;
  std::vector<std::string_view> values = {};
  std::size_t parts = 0;  ///< The most further parts of a value.
};

/// The driver and options in force. Options are keyed by their position in option_specs().
class State {
 public:
  /// Takes a word that is not a shape.
  void update(const Token& token) {
    if (const Driver* driver = find_driver(token.text)) {
      select(*driver);
    } else if (token.text == "--reset") {
      settings_.clear();
      of_files_ = nullptr;
      if (!token.file) of_command_line_ = nullptr;
    } else if (key_of(token) == "--match") {
      require_value(token);
      (token.file ? of_files_ : of_command_line_) = matcher_of(token);
    } else {
      const std::size_t position = find_option(key_of(token));
      require_value(token);
      Setting& setting = settings_[position] = {&token, split(value_of(token), ',')};
      for (const std::string_view value : setting.values)
        setting.parts = std::max(setting.parts, further_parts(value));
      if (driver_ != nullptr) check(position, setting);
    }
  }

  bool accepts(const Problem& problem) const {
    return (!of_command_line_ || of_command_line_(problem)) && (!of_files_ || of_files_(problem));
  }

  /// How many problems a shape makes. It stops counting above max_problems.
  std::size_t combinations() const {
    std::size_t count = 1;
    for (const auto& [position, setting] : settings_) {
      if (applies(position)) count = std::min(count * setting.values.size(), max_problems + 1);
    }
    return count;
  }

  /// At least the further sources and post-ops of each of a shape's problems.
  std::size_t parts(const Token& shape) const {
    std::size_t count = further_parts(std::string_view(shape.text).substr(0, shape.text.find('"')));
    for (const auto& [position, setting] : settings_) count += applies(position) ? setting.parts : 0;
    return count;
  }

  /// The last option varies fastest from one combination to the next.
  Problem problem(const Token& token, std::size_t combination) const {
    if (driver_ == nullptr) reject("a driver must come first, like --conv or --matmul");
    Options options = usual_options(*driver_);
    Problem problem{.text = fmt::format("--{} --reset", driver_->name), .where = place_of(token)};
    std::size_t period = combinations();
    for (const auto& [position, setting] : settings_) {
      if (!applies(position)) continue;
      period /= setting.values.size();
      std::string value;
      try {
        value = read(position, setting.values[combination / period % setting.values.size()], options);
      } catch (const Error& error) {
        // It was checked under the driver that it followed, which may have other values.
        reject("{} ({}) is still in force, and does not suit --{}: {}", setting.token->text,
               place_of(*setting.token), driver_->name, error.what());
      }
      if (!value.empty()) problem.text += fmt::format(" {}={}", option_specs()[position].key, value);
    }

    const NamedShape named = parse_named_shape(token.text);
    problem.name = named.name;
    problem.count = named.count;
    Built built = driver_->build(named.shape, options);
    problem.shape = built.shape;
    problem.lacking = options.lacking.empty() ? built.lacking : options.lacking;
    if (problem.lacking.empty()) problem.request = std::move(built.request);
    problem.text += ' ' + problem.shape + name_text(named);
    return problem;
  }

 private:
  static void require_value(const Token& token) {
    if (key_of(token) == token.text) reject("expected {}=VALUE", token.text);
  }

  static std::string name_text(const NamedShape& named) {
    // A star in the name must not be taken for the count's.
    if (named.count != 1 || named.name.find('*') != std::string_view::npos) {
      return fmt::format("n\"{}*{}\"", named.name, named.count);
    }
    return named.name.empty() ? "" : fmt::format("n\"{}\"", named.name);
  }

  void select(const Driver& driver) {
    const bool first = driver_ == nullptr;
    driver_ = &driver;
    if (!first) return;
    // Options that stand before any driver could not be checked until now.
    for (const auto& entry : settings_) {
      const Token& token = *entry.second.token;
      located(place_of(token), token.text, [&] { check(entry.first, entry.second); });
    }
  }

  bool applies(std::size_t position) const {
    return driver_ == nullptr || driver_->takes(option_specs()[position].key);
  }

  static std::string read(std::size_t position, std::string_view value, Options& options) {
    return value.empty() ? "" : option_specs()[position].read(value, options);
  }

  void check(std::size_t position, const Setting& setting) const {
    if (!applies(position)) reject("--{} does not take this option", driver_->name);
    for (const std::string_view value : setting.values) {
      Options options = usual_options(*driver_);
      read(position, value, options);
    }
  }

  const Driver* driver_ = nullptr;
  std::map<std::size_t, Setting> settings_;
  Matcher of_command_line_;
  Matcher of_files_;
};

/// Calls visit(shape, state) for each shape.
template <class Visit> void for_each_shape(std::span<const Token> tokens, const Visit& visit) {
  State state;
  for (const Token& token : tokens) {
    located(place_of(token), token.text,
            [&] { is_shape(token) ? visit(token, state) : state.update(token); });
  }
}

}  // namespace

std::vector<Problem> read_problems(std::span<const Token> tokens) {
  // Counting first refuses too many problems before any is built.
  std::size_t total = 0;
  std::size_t parts = 0;
  for_each_shape(tokens, [&](const Token& shape, const State& state) {
    total += state.combinations();
    if (total > max_problems) reject("more than the limit of {} problems", max_problems);
    parts += state.combinations() * state.parts(shape);
    if (parts > max_parts)
      reject("the problems have more than the limit of {} sources and post-ops in all", max_parts);
  });
  // A file may end in options for the file that includes it, but on the command line that is a slip.
  if (total > 0 && !tokens.back().file && !is_shape(tokens.back()) && tokens.back().text != "--reset") {
    throw InputError(
        place_of(tokens.back()),
        fmt::format("'{}': no problem follows; options go before their problems", tokens.back().text));
  }

  std::vector<Problem> problems;
  for_each_shape(tokens, [&](const Token& shape, const State& state) {
    for (std::size_t i = 0, count = state.combinations(); i < count; ++i) {
      Problem problem = state.problem(shape, i);
      if (state.accepts(problem)) problems.push_back(std::move(problem));
    }
  });
  return problems;
}

}  // namespace primjit::bench
