# The simulator's stand-in for CANN's ascendc.cmake: kernels are compiled for the host's processor.
set(CMAKE_SKIP_RPATH TRUE)  # as CANN's does, so that a library that loads here loads on a card
include_guard(GLOBAL)
include(GNUInstallDirs)

get_filename_component(_ascendc_home "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(ASCENDC_SIM_HOME "${_ascendc_home}" CACHE INTERNAL "")
set(ASCENDC_SIM_CMAKE "${CMAKE_CURRENT_LIST_DIR}" CACHE INTERNAL "")
if(DEFINED ENV{OPHARNESS_PYTHON})
  set(ASCENDC_SIM_PYTHON "$ENV{OPHARNESS_PYTHON}" CACHE INTERNAL "")
else()
  find_program(ASCENDC_SIM_PYTHON NAMES python3 python)
endif()

# ascendc_library(NAME STATIC|SHARED SOURCE...)
function(ascendc_library target type)
  string(TOUPPER "${type}" type)
  if(NOT type MATCHES "^(STATIC|SHARED)$" OR NOT ARGN)
    message(FATAL_ERROR "Usage: ascendc_library(${target} STATIC|SHARED SOURCE...)")
  endif()
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  file(MAKE_DIRECTORY "${headers}")
  file(STRINGS "${ASCENDC_SIM_CMAKE}/kernel_flags.txt" flags)

  set(generated)
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    if(source MATCHES "\\.asc$")
      message(FATAL_ERROR "${source}: .asc files are not simulated. Keep the kernel in a .cpp file, "
                          "and launch it with ACLRT_LAUNCH_KERNEL.")
    elseif(NOT source MATCHES "\\.(h|hpp)$")
      _ascendc_generate(${target} "${source}" "${headers}" "${flags}" files)
      list(APPEND generated ${files})
    endif()
  endforeach()

  add_library(${target} ${type} ${generated})
  # These come after the build type's flags, so a Debug project's kernels are optimised too. Those
  # of the user's flags that ask for warnings were meant for host code.
  target_compile_options(${target} PRIVATE ${flags} -w)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${headers}>"
                                              "$<BUILD_INTERFACE:${ASCENDC_SIM_HOME}/include>")
  target_link_directories(${target} PUBLIC "$<BUILD_INTERFACE:${ASCENDC_SIM_HOME}/lib64>")
  target_link_libraries(${target} PUBLIC ascendc_core ascendcl)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
                            ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(DIRECTORY "${headers}" DESTINATION include)
endfunction()

function(_ascendc_generate target source headers flags result)
  get_filename_component(name "${source}" NAME)
  file(RELATIVE_PATH relative "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
  string(MD5 digest "${relative}")
  string(SUBSTRING "${digest}" 0 8 digest)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}_stubs/${digest}_${name}")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${target}_stubs")

  # The scan must see the source as the compiler will.
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  get_directory_property(folder_definitions COMPILE_DEFINITIONS)
  list(APPEND definitions ${folder_definitions})
  separate_arguments(host_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  set(depfile)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20 AND NOT OPHARNESS_LAUNCHER)  # its trees are made once
    cmake_policy(SET CMP0116 NEW)
    set(depfile DEPFILE "${output}.d")
  endif()
  add_custom_command(
    OUTPUT "${output}.vector.cpp" "${output}.cube.cpp"
    COMMAND ${OPHARNESS_LAUNCHER}  # the object cache, in a build by opharness
            "${ASCENDC_SIM_PYTHON}" -I -S "${ASCENDC_SIM_CMAKE}/launch_stubs.py"
            "${source}" "${output}" "${headers}"
            "${CMAKE_CXX_COMPILER}" ${host_flags} ${flags} -w
            -MMD -MF "${output}.d" -MQ "${output}.vector.cpp"
            "-I$<JOIN:${includes},;-I>"
            "$<$<BOOL:$<JOIN:${definitions},>>:-D$<JOIN:${definitions},;-D>>"
            "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,INCLUDE,^-(include|U).>"
    DEPENDS "${source}" "${ASCENDC_SIM_CMAKE}/launch_stubs.py"
    ${depfile}
    COMMENT "Finding the kernels in ${relative}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${result} "${output}.vector.cpp" "${output}.cube.cpp" PARENT_SCOPE)
endfunction()

function(ascendc_compile_definitions target scope)
  target_compile_definitions(${target} ${scope} ${ARGN})
endfunction()

function(ascendc_include_directories target scope)
  target_include_directories(${target} ${scope} ${ARGN})
endfunction()

# The options are for the card's compiler, so only those of the preprocessor carry over.
function(ascendc_compile_options target scope)
  string(REGEX REPLACE "(^|;)(-D|-I|-U|-include)[; ]+" "\\1\\2" options "${ARGN}")
  foreach(option IN LISTS options)
    if(option MATCHES "^-D")
      target_compile_definitions(${target} ${scope} "${option}")
    elseif(option MATCHES "^--cce-auto-sync=(off|false)$")
      target_compile_definitions(${target} PRIVATE SIM_NO_AUTO_SYNC)
    elseif(option MATCHES "^-I(.+)")
      target_include_directories(${target} ${scope} "${CMAKE_MATCH_1}")
    elseif(option MATCHES "^-(include|U)")
      target_compile_options(${target} PRIVATE "${option}")
    endif()
  endforeach()
endfunction()
