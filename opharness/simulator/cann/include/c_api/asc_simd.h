// The elementwise core of the C API, which takes pointers where Ascend C takes tensors.
#pragma once

#include "kernel_operator.h"

namespace sim {

// The tensor that starts at a __ubuf__ pointer, and ends with its buffer.
Local local_at(const void* pointer, Site site);
void* static_buffer(const void* key, size_t bytes, Site site);

template <typename T>
AscendC::LocalTensor<T> tensor_at(T* pointer, Site site) {
  return AscendC::LocalTensor<T>(local_at(pointer, site));
}

// The compiler turns `__ubuf__ T x[n];` into a reference, which this binds.
struct StaticBuffer {
  const void* key;  // one for each declaration
  Site site;

  template <typename Array>
  operator Array&() const {
    return *static_cast<Array*>(static_buffer(key, sizeof(Array), site));
  }
};

}  // namespace sim

inline void asc_init() { AscendC::InitSocState(); }
inline int64_t asc_get_block_num() { return get_block_num(); }
inline int64_t asc_get_block_idx() { return get_block_idx(); }
inline int64_t asc_get_sub_block_id() { return get_subblockid(); }
inline int64_t asc_get_sub_block_num() { return get_subblockdim(); }

inline void asc_sync() { pipe_barrier(PIPE_ALL); }
inline void asc_sync_pipe(pipe_t pipe) { pipe_barrier(pipe); }
inline void asc_sync_notify(pipe_t from, pipe_t to, int id, SIM_SITE) {
  sim::set_flag(from, to, id, site);
}
inline void asc_sync_wait(pipe_t from, pipe_t to, int id, SIM_SITE) {
  sim::wait_flag(from, to, id, site);
}

inline void asc_set_mask_count() { AscendC::SetMaskCount(); }
inline void asc_set_mask_norm() { AscendC::SetMaskNorm(); }
inline void asc_set_vector_mask(uint64_t high, uint64_t low) {
  AscendC::SetVectorMask<half>(high, low);
}

// Bursts and gaps count 32-byte blocks.
#define SIM_C_COPY(name, to, from)                                                          \
  inline void name(void* dst, void* src, uint16_t bursts, uint16_t length, uint16_t srcGap, \
                   uint16_t dstGap, SIM_SITE) {                                             \
    sim::copy(to, from, sim::block_rows({bursts, length, srcGap, dstGap}), site);           \
  }                                                                                         \
  inline void name(void* dst, void* src, uint32_t bytes, SIM_SITE) {                        \
    sim::copy(to, from, sim::whole_blocks(bytes, 8, site), site);                           \
  }                                                                                         \
  inline void name##_sync(void* dst, void* src, uint32_t bytes, SIM_SITE) {                 \
    name(dst, src, bytes, site);                                                            \
    asc_sync();                                                                             \
  }
SIM_C_COPY(asc_copy_gm2ub, sim::local_at(dst, site), src)
SIM_C_COPY(asc_copy_ub2gm, dst, sim::local_at(src, site))

#define SIM_C_LIST(...) __VA_ARGS__
#define SIM_C_AT(pointer) sim::tensor_at(pointer, site)

// The count form, the same with a barrier after it, and the form that obeys the mask register.
#define SIM_C_VECTOR(name, Api, operands, tensors, strides, repeat_parameters)                    \
  template <typename T>                                                                           \
  void name(T* dst, SIM_C_LIST operands, uint32_t count, SIM_SITE) {                              \
    AscendC::Api(SIM_C_AT(dst), SIM_C_LIST tensors, static_cast<int32_t>(count), site);           \
  }                                                                                               \
  template <typename T>                                                                           \
  void name##_sync(T* dst, SIM_C_LIST operands, uint32_t count, SIM_SITE) {                       \
    AscendC::Api(SIM_C_AT(dst), SIM_C_LIST tensors, static_cast<int32_t>(count), site);           \
    asc_sync();                                                                                   \
  }                                                                                               \
  template <typename T>                                                                           \
  void name(T* dst, SIM_C_LIST operands, uint8_t repeats, SIM_C_LIST strides, SIM_SITE) {         \
    AscendC::Api<T, false>(SIM_C_AT(dst), SIM_C_LIST tensors, AscendC::MASK_PLACEHOLDER, repeats, \
                           SIM_C_LIST repeat_parameters, site);                                   \
  }
#define SIM_C_BINARY(name, Api)                                                      \
  SIM_C_VECTOR(name, Api, (T * a, T * b), (SIM_C_AT(a), SIM_C_AT(b)),                \
               (uint8_t dstBlock, uint8_t aBlock, uint8_t bBlock, uint8_t dstRepeat, \
                uint8_t aRepeat, uint8_t bRepeat),                                   \
               ({dstBlock, aBlock, bBlock, dstRepeat, aRepeat, bRepeat}))
#define SIM_C_ONE_SOURCE(name, Api, operands, tensors)                                   \
  SIM_C_VECTOR(name, Api, operands, tensors,                                             \
               (uint16_t dstBlock, uint16_t aBlock, uint8_t dstRepeat, uint8_t aRepeat), \
               ({dstBlock, aBlock, dstRepeat, aRepeat}))
#define SIM_C_UNARY(name, Api) SIM_C_ONE_SOURCE(name, Api, (T * a), (SIM_C_AT(a)))
#define SIM_C_WITH_SCALAR(name, Api) \
  SIM_C_ONE_SOURCE(name, Api, (T * a, std::common_type_t<T> value), (SIM_C_AT(a), value))

SIM_C_BINARY(asc_add, Add)
SIM_C_BINARY(asc_sub, Sub)
SIM_C_BINARY(asc_mul, Mul)
SIM_C_BINARY(asc_div, Div)
SIM_C_BINARY(asc_max, Max)
SIM_C_BINARY(asc_min, Min)
SIM_C_WITH_SCALAR(asc_add_scalar, Adds)
SIM_C_WITH_SCALAR(asc_mul_scalar, Muls)
SIM_C_WITH_SCALAR(asc_max_scalar, Maxs)
SIM_C_WITH_SCALAR(asc_min_scalar, Mins)
SIM_C_UNARY(asc_abs, Abs)
SIM_C_UNARY(asc_exp, Exp)
SIM_C_UNARY(asc_log, Ln)
SIM_C_UNARY(asc_sqrt, Sqrt)
SIM_C_UNARY(asc_rsqrt, Rsqrt)
SIM_C_UNARY(asc_rcp, Reciprocal)
SIM_C_UNARY(asc_relu, Relu)
SIM_C_VECTOR(asc_duplicate, Duplicate, (std::common_type_t<T> value), (value),
             (uint16_t dstBlock, uint8_t dstRepeat), (dstBlock, dstRepeat))

#ifdef SIM_COMPILER
#undef __ubuf__
#define __ubuf__ __sim_ubuf__
#endif
