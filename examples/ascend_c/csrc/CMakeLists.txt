# opharness passes TORCH_PATH, TORCH_NPU_PATH, ASCEND_HOME_PATH and GLIBCXX_USE_CXX11_ABI.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "Atlas A2 and A3")
find_package(ASC REQUIRED)
project(llm_kernels LANGUAGES ASC CXX)
set(CMAKE_CXX_STANDARD 17)

add_library(llm_kernels SHARED add_rms_norm.asc softmax.asc bindings.cpp)
# bisheng links the kernels' runtime in.
set_target_properties(llm_kernels PROPERTIES LINKER_LANGUAGE ASC)
target_compile_options(llm_kernels PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)
target_compile_definitions(llm_kernels PRIVATE _GLIBCXX_USE_CXX11_ABI=${GLIBCXX_USE_CXX11_ABI})
target_include_directories(llm_kernels SYSTEM PRIVATE
  ${TORCH_PATH}/include ${TORCH_NPU_PATH}/include ${ASCEND_HOME_PATH}/include)
target_link_directories(llm_kernels PRIVATE
  ${TORCH_PATH}/lib ${TORCH_NPU_PATH}/lib ${ASCEND_HOME_PATH}/lib64)
target_link_libraries(llm_kernels PRIVATE
  c10 torch_cpu torch_npu tiling_api register platform graph_base)
