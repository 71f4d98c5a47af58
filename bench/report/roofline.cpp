#include "bench/report/roofline.hpp"

#include "bench/common/peak.hpp"
#include "bench/report/markup.hpp"
#include "measure/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace primjit::bench {
namespace {

constexpr double width = 1040;
constexpr double height = 420;
constexpr double left = 64;
constexpr double right = width - 16;
constexpr double top = 12;
constexpr double bottom = height - 48;

double operations_of(const Row& row) { return row.flops > 0 ? row.flops : row.outputs; }
double rate_of(const Row& row) { return operations_of(row) / row.time * 1e-9; }

/// A logarithmic axis between two places in the picture.
struct Axis {
  void include(double value) {
    low = std::min(low, std::log10(value) - 0.15);
    high = std::max(high, std::log10(value) + 0.15);
  }
  double per_decade() const { return (to - from) / (high - low); }
  double place(double value) const { return from + (std::log10(value) - low) * per_decade(); }
  double least() const { return std::pow(10, low); }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (auto power = static_cast<int>(std::ceil(low)); power <= high; ++power)
      values.push_back(std::pow(10, power));
    return values;
  }

  double from;
  double to;
  double low = 300;
  double high = -300;
};

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style, x1, y1,
                     x2, y2) +
         '\n';
}

std::string label(std::string_view text, double x, double y, std::string_view anchor, double degrees = 0) {
  return fmt::format(
             R"svg(<text transform="translate({:.1f} {:.1f}) rotate({:.1f})" text-anchor="{}">{}</text>)svg",
             x, y, degrees, anchor, text) +
         '\n';
}

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const double value : x.ticks())
    svg += line("grid", x.place(value), top, x.place(value), bottom) +
           label(fmt::format("{:g}", value), x.place(value), bottom + 18, "middle");
  for (const double value : y.ticks())
    svg += line("grid", left, y.place(value), right, y.place(value)) +
           label(fmt::format("{:g}", value), left - 8, y.place(value) + 4, "end");
  return svg + line("axis", left, bottom, right, bottom) + line("axis", left, top, left, bottom) +
         label("Operations for each byte of input and output", (left + right) / 2, height - 6, "middle") +
         label("GFLOP/s", 14, (top + bottom) / 2, "middle", -90);
}

std::string roof_lines(const Roofs& roofs, const Axis& x, const Axis& y) {
  const double peak = roofs.arithmetic.rate;
  const double ridge = x.place(peak / roofs.bandwidths[0].rate);
  std::string svg = line("roof", ridge, y.place(peak), right, y.place(peak)) +
                    label(fmt::format("{}: {:.0f} GFLOP/s", roofs.arithmetic.name, peak), ridge,
                          y.place(peak) - 8, "start");
  const double slope = std::atan(y.per_decade() / x.per_decade()) * 180 / std::numbers::pi;
  double along = 12;  // Roofs may lie close together, so each label starts further up its line.
  for (const auto& [name, rate] : roofs.bandwidths) {
    const double start = std::max(x.least(), y.least() / rate);
    svg += line("roof", x.place(start), y.place(start * rate), x.place(peak / rate), y.place(peak));
    const double at = start * std::pow(10, along / x.per_decade());
    const bool is_highest = rate == roofs.bandwidths[0].rate;
    svg += label(fmt::format("{}: {:.0f} GB/s", name, rate), x.place(at),
                 y.place(at * rate) + (is_highest ? -5 : 15), "start", slope);
    along += 90;
  }
  return svg;
}

}  // namespace

Roofs roofs_of(const Engine& engine, std::span<const Row> rows) {
  const Isa isa = max_cpu_isa();
  if (engine.kind() == Engine::Kind::gpu || isa < Isa::avx2) {
    const Roof least{"Highest here", 1e-3};
    Roofs roofs;
    roofs.arithmetic = least;
    roofs.bandwidths = {least};
    for (const Row& row : rows) {
      roofs.arithmetic.rate = std::max(roofs.arithmetic.rate, rate_of(row));
      roofs.bandwidths[0].rate = std::max(roofs.bandwidths[0].rate, row.gigabytes_per_second());
    }
    return roofs;
  }
  const int threads = std::min(num_threads(), usable_cpus());
  const CpuInfo& cpu = cpu_info();
  const std::size_t l2 = cpu.l2_bytes * static_cast<std::size_t>(threads);
  const auto roof = [&](const char* name, std::size_t bytes) {
    return Roof{name, measure_bandwidth(isa, threads, bytes) * 1e-9};
  };
  Roofs roofs{{"Peak in f32", measure_peak(isa, threads, 5) * 1e-9}, {roof("L2", l2 / 2)}};
  if (cpu.l3_bytes >= 8 * l2) roofs.bandwidths.push_back(roof("L3", 4 * l2));
  roofs.bandwidths.push_back(roof("Memory", std::min(4 * (cpu.l3_bytes + l2), std::size_t{1} << 30)));
  std::ranges::sort(roofs.bandwidths, std::greater(), &Roof::rate);
  return roofs;
}

std::string roofline_plot(std::span<const Candidates> problems, const Roofs& roofs) {
  Axis x{left, right};
  Axis y{bottom, top};
  const double peak = roofs.arithmetic.rate;
  x.include(peak / roofs.bandwidths[0].rate / 20);
  x.include(peak / roofs.bandwidths.back().rate * 4);
  y.include(peak * 1.2);
  y.include(peak / 20);
  std::vector<std::pair<std::size_t, const Row*>> points;
  double heaviest = 0;
  const auto weight_of = [](const Row& row) { return row.time * static_cast<double>(row.problem->count); };
  for (std::size_t i = 0; i < problems.size(); ++i) {
    const Row& row = fastest_of(problems[i]);
    if (operations_of(row) == 0 || row.bytes == 0) continue;
    points.emplace_back(i + 1, &row);
    x.include(operations_of(row) / row.bytes);
    y.include(rate_of(row));
    heaviest = std::max(heaviest, weight_of(row));
  }

  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Roofline plot">)", width, height) +
      '\n' + grid(x, y) + roof_lines(roofs, x, y);
  for (const auto& [number, row] : points) {
    svg +=
        fmt::format(
            R"(<a href="#problem-{}"><circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}&#10;{}: {}</title></circle></a>)",
            number, row->flops > 0 ? "product" : "other", x.place(operations_of(*row) / row->bytes),
            y.place(rate_of(*row)), 3 + 8 * std::sqrt(weight_of(*row) / heaviest),
            escaped(row->problem->text), escaped(row->impl), format_seconds(row->time)) +
        '\n';
  }
  return svg + "</svg>\n";
}

}  // namespace primjit::bench
