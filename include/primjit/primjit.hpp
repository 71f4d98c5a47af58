#pragma once

#include <primjit/arg.hpp>
#include <primjit/attributes.hpp>
#include <primjit/dims.hpp>
#include <primjit/engine.hpp>
#include <primjit/error.hpp>
#include <primjit/memory.hpp>
#include <primjit/memory_desc.hpp>
#include <primjit/operations.hpp>
#include <primjit/primitive.hpp>
#include <primjit/primitive_desc.hpp>
#include <primjit/settings.hpp>
#include <primjit/storage.hpp>
#include <primjit/tune.hpp>
#include <primjit/types.hpp>
