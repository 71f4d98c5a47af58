primjit_add_part(primjit_c
  attributes.cpp boundary.cpp engine.cpp memory.cpp memory_desc.cpp operations.cpp primitive.cpp
  primitive_desc.cpp settings.cpp types.cpp)
