primjit_add_part(primjit_primitives
  builder.cpp check.cpp check_oracle.cpp check_range.cpp choices.cpp convolution.cpp executable.cpp functions.cpp inner_product.cpp matmul.cpp
  operands.cpp primitive.cpp primitive_desc.cpp process_cache.cpp reorder.cpp
  drivers/contraction.cpp drivers/contraction_code.cpp drivers/contraction_offers.cpp
  drivers/estimate.cpp drivers/interpret.cpp drivers/map.cpp drivers/nest.cpp
  drivers/product.cpp drivers/rows.cpp drivers/schedule.cpp drivers/sequence.cpp drivers/slabs.cpp)
