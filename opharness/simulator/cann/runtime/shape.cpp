// ge::Shape, which CANN's headers declare and the tiling functions take.
#include <algorithm>

#include "graph/tensor.h"

namespace ge {

class ShapeImpl : public std::vector<int64_t> {
  using vector::vector;
};

Shape::Shape() : impl_(std::make_shared<ShapeImpl>()) {}
Shape::Shape(const std::vector<int64_t>& dims)
    : impl_(std::make_shared<ShapeImpl>(dims.begin(), dims.end())) {}

size_t Shape::GetDimNum() const {
  return std::count(impl_->begin(), impl_->end(), UNKNOWN_DIM_NUM) ? 0 : impl_->size();
}

int64_t Shape::GetDim(size_t index) const { return index < impl_->size() ? (*impl_)[index] : 0; }

graphStatus Shape::SetDim(size_t index, int64_t value) {
  if (index >= impl_->size()) return GRAPH_FAILED;
  (*impl_)[index] = value;
  return GRAPH_SUCCESS;
}

std::vector<int64_t> Shape::GetDims() const { return *impl_; }

// As in CANN, a scalar and a product that overflows both give 0.
int64_t Shape::GetShapeSize() const {
  int64_t size = !impl_->empty();
  for (const int64_t dim : *impl_) {
    if (dim == UNKNOWN_DIM || dim == UNKNOWN_DIM_NUM) return UNKNOWN_DIM;
    if (__builtin_mul_overflow(size, dim, &size)) return 0;
  }
  return size;
}

}  // namespace ge
