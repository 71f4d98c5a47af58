primjit_add_part(primjit_jit
  chunks.cpp element.cpp elementary.cpp elementary_f64.cpp executable_memory.cpp expr.cpp flat_stage.cpp
  forms.cpp interpreter.cpp plan.cpp plan_text.cpp scalar_ops.cpp split.cpp zero_points.cpp)
