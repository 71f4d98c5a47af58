#include "bench/problem/tokens.hpp"

#include "bench/problem/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace primjit::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view blanks = " \t\v\f";

/// Removes the first line from `text`, with its LF, CRLF or CR, and returns it.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

/// Removes the first word from `line` and returns it; nothing at a comment or the end.
/// Blanks and '#' belong to the word when they are in quotes.
std::string_view take_word(std::string_view& line) {
  line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
  std::size_t size = 0;
  for (bool quoted = false; size < line.size(); ++size) {
    if (line[size] == '"') quoted = !quoted;
    if (!quoted && (line[size] == '#' || blanks.find(line[size]) != std::string_view::npos)) break;
  }
  const std::string_view word = line.substr(0, size);
  line.remove_prefix(size);
  return word;
}

class Expander {
 public:
  void add(Token token) {
    if (token.text.size() > max_token_bytes) {
      throw InputError(place_of(token),
                       fmt::format("a word is longer than the limit of {} bytes", max_token_bytes));
    }
    if (tokens_.size() == max_tokens) {
      throw InputError(place_of(token),
                       fmt::format("the input has more than the limit of {} words", max_tokens));
    }
    if (key_of(token) == "--batch") {
      located(place_of(token), token.text, [&] { include(token); });
    } else {
      tokens_.push_back(std::move(token));
    }
  }

  const std::set<std::string>& paths() const { return paths_; }
  std::vector<Token> take() { return std::move(tokens_); }

 private:
  void include(const Token& token) {
    std::string name(value_of(token));
    std::erase(name, '"');
    if (name.empty()) reject("expected --batch=FILE");
    const fs::path path = open_.empty() ? fs::path(name) : open_.back().parent_path() / name;

    std::error_code ignored;  // Opening the file reports it.
    if (fs::is_directory(path, ignored)) reject("{} is a folder; expected a batch file", path.string());
    if (std::ranges::any_of(open_,
                            [&](const fs::path& other) { return fs::equivalent(path, other, ignored); })) {
      reject("{} includes itself", path.string());
    }
    if (open_.size() == max_batch_depth)
      reject("batch files nest deeper than the limit of {}", max_batch_depth);
    if (++files_ > max_batch_files) reject("more than the limit of {} batch files", max_batch_files);

    paths_.insert(path);
    open_.push_back(path);
    add_words(read(path), std::make_shared<const std::string>(path.string()));
    open_.pop_back();
  }

  std::string read(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    std::array<char, 4096> block{};
    while (file) {
      file.read(block.data(), block.size());
      const std::string_view part(block.data(), static_cast<std::size_t>(file.gcount()));
      if (part.find('\0') != std::string_view::npos) {
        reject("{} is binary or UTF-16; expected UTF-8 text", path.string());
      }
      bytes_ += part.size();
      if (bytes_ > max_batch_bytes) reject("batch files exceed the limit of {} MiB", max_batch_bytes >> 20);
      text += part;
    }
    if (!file.eof()) reject("cannot read {}: {}", path.string(), std::generic_category().message(errno));
    return text;
  }

  void add_words(std::string_view text, const std::shared_ptr<const std::string>& file) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    Token token{.file = file};
    for (int number = 1; !text.empty(); ++number) {
      std::string_view line = take_line(text);
      for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
        if (token.text.empty()) token.line = number;
        token.text += word;
        std::string_view rest = line;
        if (word.ends_with('\\') && take_word(rest).empty()) {
          token.text.pop_back();
        } else {
          add(std::exchange(token, {.file = file}));
        }
      }
    }
    if (!token.text.empty()) add(std::move(token));
  }

  std::vector<Token> tokens_;
  std::vector<fs::path> open_;
  std::set<std::string> paths_;
  std::size_t files_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

std::string place_of(const Token& token) {
  return token.file ? fmt::format("{}:{}", *token.file, token.line) : "command line";
}

std::string_view key_of(const Token& token) {
  return std::string_view(token.text).substr(0, token.text.find('='));
}

std::string_view value_of(const Token& token) {
  return std::string_view(token.text).substr(std::min(key_of(token).size() + 1, token.text.size()));
}

std::vector<Token> read_tokens(const std::vector<std::string>& arguments, std::set<std::string>* files) {
  Expander expander;
  for (const std::string& argument : arguments) expander.add({.text = argument});
  if (files != nullptr) *files = expander.paths();
  return expander.take();
}

}  // namespace primjit::bench
