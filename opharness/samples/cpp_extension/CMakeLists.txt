cmake_minimum_required(VERSION 3.18)
project(op_extension LANGUAGES C CXX)

# setup.py and `opharness build` both pass these.
set(SOC_VERSION "" CACHE STRING "The chip, such as Ascend910B4")
set(ASCEND_CANN_PACKAGE_PATH "$ENV{ASCEND_HOME_PATH}" CACHE PATH "The CANN toolkit")
set(TORCH_PATH "" CACHE PATH "The torch package's folder")
set(TORCH_NPU_PATH "" CACHE PATH "The torch_npu package's folder")
set(GLIBCXX_USE_CXX11_ABI 1 CACHE STRING "torch.compiled_with_cxx11_abi(), as 0 or 1")
foreach(setting SOC_VERSION ASCEND_CANN_PACKAGE_PATH TORCH_PATH TORCH_NPU_PATH)
  if(NOT ${setting})
    message(FATAL_ERROR "${setting} is not set: pass -D${setting}=..., or build through setup.py")
  endif()
endforeach()

set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_file(ASCENDC_CMAKE ascendc.cmake REQUIRED NO_DEFAULT_PATH
  PATHS ${ASCEND_CANN_PACKAGE_PATH}
  PATH_SUFFIXES tools/tikcpp/ascendc_kernel_cmake compiler/tikcpp/ascendc_kernel_cmake)
include(${ASCENDC_CMAKE})

# HAVE_WORKSPACE and HAVE_TILING apply to a whole library, hence two of them.
ascendc_library(no_workspace_kernel STATIC csrc/kernel/add_custom.cpp)
ascendc_library(workspace_kernel STATIC csrc/kernel/matmul_leakyrelu_custom.cpp)
ascendc_compile_definitions(workspace_kernel PRIVATE -DHAVE_WORKSPACE -DHAVE_TILING)

add_library(op_extension SHARED
  csrc/host/my_add.cpp
  csrc/host/my_matmul_leakyrelu.cpp
  csrc/host/tiling/op_tiling.cpp)

# Most of the build is spent reading torch's headers, so the ops are compiled as one file.
set_target_properties(op_extension PROPERTIES UNITY_BUILD ON)
set_source_files_properties(csrc/host/tiling/op_tiling.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

target_compile_definitions(op_extension PRIVATE _GLIBCXX_USE_CXX11_ABI=${GLIBCXX_USE_CXX11_ABI})
target_compile_options(op_extension PRIVATE -Wall -Wextra)
target_include_directories(op_extension SYSTEM PRIVATE
  ${TORCH_PATH}/include
  ${TORCH_PATH}/include/torch/csrc/api/include
  ${TORCH_NPU_PATH}/include)
target_link_directories(op_extension PRIVATE ${TORCH_PATH}/lib ${TORCH_NPU_PATH}/lib)
target_link_libraries(op_extension PRIVATE
  no_workspace_kernel workspace_kernel
  c10 torch_cpu torch_npu
  ascendcl tiling_api register platform ascendalog dl)
