#include "runtime/validation.hpp"

#include "runtime/arithmetic.hpp"
#include "runtime/digits.hpp"
#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

bool product_fits(const Dims& values) {
  int64_t product = 1;
  for (const int64_t value : values) {
    if (__builtin_mul_overflow(product, std::max<int64_t>(value, 1), &product)) return false;
  }
  return product <= max_elements;
}

void check_strides(const Dims& dims, const Layout& layout) {
  if (layout.strides.size() != dims.size()) {
    invalid("strides ({}) have {} values, expected one for each of dims {}", fmt::join(layout.strides, ", "),
            layout.strides.size(), to_string(dims));
  }
  for (const int64_t stride : layout.strides) {
    if (stride < 0 || stride > max_elements) {
      invalid("strides {} have {}, expected 0 to 2^56", to_string(layout.strides), stride);
    }
  }
  if (layout.offset < 0 || layout.offset > max_elements) {
    invalid("offset is {}, expected 0 to 2^56", layout.offset);
  }
}

void check_span(const MemoryDesc& desc) {
  const Layout& layout = desc.layout();
  int64_t span = 1;
  for (const int64_t size : layout.block_sizes) span *= size;
  span += layout.offset;
  bool fits = span <= max_elements;
  for (std::size_t dim = 0; fits && dim < desc.rank(); ++dim) {
    const int64_t steps = ceil_div(desc.dims()[dim], block_of(layout, dim)) - 1;
    fits = steps == 0 || layout.strides[dim] <= (max_elements - span) / steps;
    if (fits) span += steps * layout.strides[dim];
  }
  if (!fits) {
    invalid("dims {} with strides {} and offset {} span too many elements, expected at most 2^56",
            to_string(desc.dims()), to_string(layout.strides), layout.offset);
  }
}

// Zeroing padding that lies on an element would destroy it. Broadcasting an unpadded dimension is harmless.
void check_padding_is_apart(const MemoryDesc& desc) {
  const Dims padded = desc.padded_dims();
  Digits digits;
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const Digits own = digits_of(desc, dim);
    for (const Digit& digit : own.all()) {
      if (digit.stride != 0 || padded[dim] != desc.dims()[dim]) digits.append(digit);
    }
  }
  if (!digits.by_stride().nested()) {
    invalid("strides {} make the padded blocks of dims {} overlap, expected them to lie apart",
            to_string(desc.layout().strides), to_string(desc.dims()));
  }
}

}  // namespace

void check_dims(const Dims& dims) {
  for (const int64_t size : dims) {
    if (size < 0) invalid("dims {} have {}, expected no negative dimension", to_string(dims), size);
  }
  if (!product_fits(dims)) invalid("dims {} have too many elements, expected at most 2^56", to_string(dims));
}

void check_blocks(const Dims& dims, const Layout& layout) {
  check_dims(dims);
  if (layout.block_dims.size() != layout.block_sizes.size()) {
    invalid("block_sizes has {} values, expected {} as in block_dims", layout.block_sizes.size(),
            layout.block_dims.size());
  }
  if (layout.block_dims.empty()) return;
  for (const int64_t dim : layout.block_dims) {
    if (dim < 0 || dim >= std::ssize(dims)) {
      invalid("block_dims has {}, expected the number of one of dims {}", dim, to_string(dims));
    }
  }
  for (const int64_t size : layout.block_sizes) {
    if (size < 1) invalid("block_sizes has {}, expected at least 1", size);
  }
  bool fits = product_fits(layout.block_sizes);
  if (fits) {
    Dims padded;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      padded.push_back(round_up(std::max<int64_t>(dims[dim], 1), block_of(layout, dim)));
    }
    fits = product_fits(padded);
  }
  if (!fits) {
    invalid("dims {} padded to block_sizes {} have too many elements, expected at most 2^56", to_string(dims),
            to_string(layout.block_sizes));
  }
}

void check_order(const Dims& order, std::size_t rank) {
  bool complete = order.size() == rank;
  for (std::size_t dim = 0; dim < rank; ++dim) {
    complete = complete && std::count(order.begin(), order.end(), static_cast<int64_t>(dim)) == 1;
  }
  if (!complete) {
    invalid("order is ({}), expected each number below the rank, {}, once", fmt::join(order, ", "), rank);
  }
}

void check_desc(const MemoryDesc& desc) {
  bits_of(desc.type());
  check_blocks(desc.dims(), desc.layout());
  if (desc.format() == Format::any) return;
  check_strides(desc.dims(), desc.layout());
  if (desc.element_count() == 0) return;
  check_span(desc);
  if (has_padding(desc)) check_padding_is_apart(desc);
}

}  // namespace primjit::detail
