# Built by opharness, which passes the paths: load = "benchmarks/zoo/ascendc"
cmake_minimum_required(VERSION 3.18)
project(zoo_ascendc LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

find_file(ASCENDC_CMAKE ascendc.cmake REQUIRED NO_DEFAULT_PATH
  PATHS ${ASCEND_CANN_PACKAGE_PATH}
  PATH_SUFFIXES tools/tikcpp/ascendc_kernel_cmake compiler/tikcpp/ascendc_kernel_cmake)
include(${ASCENDC_CMAKE})

ascendc_library(zoo_kernels STATIC
  kernels/clear_rows.cpp
  kernels/copy_by_tiling.cpp
  kernels/multiply.cpp
  kernels/row_sum.cpp
  kernels/scale_columns.cpp
  kernels/times_last.cpp)

add_library(zoo_ascendc SHARED ops.cpp)
target_compile_definitions(zoo_ascendc PRIVATE _GLIBCXX_USE_CXX11_ABI=${GLIBCXX_USE_CXX11_ABI})
target_compile_options(zoo_ascendc PRIVATE -Wall -Wextra -O0)  # the host code does little
target_include_directories(zoo_ascendc SYSTEM PRIVATE
  ${TORCH_PATH}/include
  ${TORCH_PATH}/include/torch/csrc/api/include
  ${TORCH_NPU_PATH}/include)
target_link_directories(zoo_ascendc PRIVATE ${TORCH_PATH}/lib ${TORCH_NPU_PATH}/lib)
target_link_libraries(zoo_ascendc PRIVATE
  zoo_kernels c10 torch_cpu torch_npu ascendcl tiling_api register platform ascendalog dl)
