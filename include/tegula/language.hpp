// Kernels as plain C++20 functions over typed tiles. docs/manual/cpp.md is the guide.
//
//   void scale(tl::Ptr<float> x, tl::Tile<float> factor, int block) {
//     auto i = tl::program_id(0) * block + tl::arange(0, block);
//     store(x + i, load(x + i) * factor);
//   }
//   tegula::Kernel kernel = tl::kernel("scale", scale, {"x", "factor", "BLOCK"});
//
// The function runs when the kernel is compiled. What it does to plain values happens then; what it does to tiles
// becomes the kernel's code. Functions mean what their namesakes in Python do. Their last parameter, a `Place`, is the
// line that messages name: leave it out. The namespace `detail` is private.
#pragma once

#include "language/control.hpp"
#include "language/kernel.hpp"
#include "language/math.hpp"
#include "language/memory.hpp"
#include "language/reductions.hpp"
#include "language/shapes.hpp"
#include "tegula.hpp"
