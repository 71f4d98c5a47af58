primjit_add_part(primjit_primitives
  aliasing.cpp backends.cpp check.cpp check_oracle.cpp check_interval.cpp check_rerun.cpp choices.cpp executable.cpp
  families.cpp fused.cpp hint.cpp primitive.cpp primitive_desc.cpp process_cache.cpp stage_offers.cpp
  builder.cpp functions.cpp number.cpp operands.cpp pass.cpp post_ops.cpp products.cpp quantization.cpp sliding.cpp
  attention.cpp rnn/backward.cpp rnn/forward.cpp rnn/layout.cpp
  binary.cpp concat.cpp convolution.cpp eltwise.cpp inner_product.cpp lrn.cpp matmul.cpp normalization.cpp
  pooling.cpp prelu.cpp reduction.cpp reorder.cpp resampling.cpp shuffle.cpp softmax.cpp sum.cpp
  drivers/breakdown.cpp drivers/contraction.cpp drivers/contraction_code.cpp drivers/contraction_offers.cpp
  drivers/decoding.cpp drivers/estimate.cpp drivers/fold.cpp drivers/grid.cpp drivers/interpret.cpp drivers/loops.cpp
  drivers/attention_offers.cpp drivers/grid_step.cpp drivers/loops_schedule.cpp drivers/lower.cpp drivers/map.cpp
  drivers/nest.cpp drivers/obstacle.cpp drivers/parts.cpp drivers/product.cpp drivers/recorded.cpp
  drivers/attention.cpp drivers/attention_blocks.cpp drivers/turns.cpp drivers/winograd.cpp drivers/winograd_offers.cpp
  drivers/rows.cpp drivers/schedule.cpp drivers/sequence.cpp drivers/staging.cpp drivers/words.cpp
  gpu/attention.cpp gpu/execution.cpp gpu/launch.cpp gpu/offers.cpp gpu/product_cost.cpp gpu/products.cpp gpu/rows.cpp
  inspect/explain.cpp inspect/kernels.cpp inspect/problem_text.cpp inspect/spelling.cpp inspect/verbose.cpp
  tuning/file.cpp tuning/tune.cpp tuning/tuning.cpp)
target_link_libraries(primjit_primitives PRIVATE nlohmann_json::nlohmann_json)
