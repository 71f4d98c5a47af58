#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "jit/nvptx/kernel.hpp"
#include "jit/nvptx/nest.hpp"

namespace primjit::detail::nvptx {

// The name in device code of a value's type, and of a stored element's.
std::string_view name_of(DataType type);
std::string_view stored_name_of(DataType type);

// Prints a nest's accesses and expressions as CUDA C++. In that code, i3 is the position on axis 3 of a
// thread's first lane, v a lane, t3 the tensor in slot 3, x3 what load 3 gave, and r3 the result of fold 3.
class Printer {
 public:
  // Vectors that stand for some of the loads, by the load's number.
  using Held = std::map<int, std::string>;
  // Prints what is done with a lane's values, which are a program's result and then that result's operands.
  // `exists` starts a statement that is made only if all of the program's loads exist.
  using Use = std::function<void(const std::vector<std::string>& values, const std::string& exists)>;

  explicit Printer(const Nest& nest) : nest_(nest) {}

  template <class... Args> void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(fmt::format(format, std::forward<Args>(args)...));
  }

  // Declares the positions of `axes` from a number that counts their points, or with `lanes` on the
  // innermost, their vectors.
  void positions(const Axes& axes, std::string_view number, int lanes = 1);
  // Each is for the first lane, or for lane v of `along`.
  std::string offset(const View& view, int along = -1) const { return text_of(view.offset, along); }
  std::string exists(const View& view, int along = -1) const;
  std::string pointer(const View& view) const;
  // All lanes of a load for which piece_of is not 0. What does not exist is 0.
  std::string vector(int load, const Lanes& lanes) const;

  void evaluate(const Program& program, const Lanes& lanes, const Held& held, const Use& use);
  // Declares a Vec of this name and of `type` with the program's values, which are 0 where a load does not
  // exist.
  void compute(std::string_view name, DataType type, const Program& program, const Lanes& lanes,
               const Held& held = {});
  // Declares a struct `fetched` with a Raw for each load. All are 0 unless `condition` holds and each exists.
  // Its member values() gives a Vec of `type`: the expression `values`, or else the program's.
  void fetch(DataType type, const Program& program, const Lanes& lanes, std::string_view condition,
             std::string_view values = {});
  void write(const View& view, std::string_view name, const Lanes& lanes);
  void store(std::span<const Nest::Store> stores, const Lanes& lanes, const Held& held = {});

  // Makes what was printed the body of `kernel`, after the libraries that it uses and other definitions.
  void finish(Kernel& kernel, std::initializer_list<std::string_view> libraries,
              std::string_view definitions = {}, int least_blocks = 0) const;

 private:
  void add_line(std::string_view text);
  // Within a loop over the lanes. Returns the values that a Use takes.
  std::vector<std::string> print_steps(const Program& program, const Lanes& lanes, const Held& held);
  std::string text_of(const Affine& affine, int along) const;
  std::string text_of(const Form& form, int along) const;
  std::string text_of(const Instruction& step, const std::vector<std::string>& values, const Lanes& lanes,
                      const Held& held) const;

  const Nest& nest_;
  std::map<Axes, std::string> counts_;  // What counts the points of the axes, from `positions`.
  std::string body_;
  int depth_ = 1;
};

// The start of every kernel's source: the types, with indices of 64 bits if `is_wide`, and the libraries.
std::string preamble(bool is_wide, std::initializer_list<std::string_view> libraries);

// A constant, converted as by Op::cast.
std::string constant_of(double value, DataType type);

}  // namespace primjit::detail::nvptx
