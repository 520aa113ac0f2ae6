# The simulator's stand-in for CANN's ascendc.cmake: kernels are compiled for the host's processor.
set(CMAKE_SKIP_RPATH TRUE)  # as CANN's does, so that a library that loads here loads on a card
include_guard(GLOBAL)
include(GNUInstallDirs)

get_filename_component(_ascendc_home "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(ASCENDC_SIM_HOME "${_ascendc_home}" CACHE INTERNAL "")

# ascendc_library(NAME STATIC|SHARED SOURCE...)
function(ascendc_library target type)
  string(TOUPPER "${type}" type)
  if(NOT type MATCHES "^(STATIC|SHARED)$" OR NOT ARGN)
    message(FATAL_ERROR "Usage: ascendc_library(${target} STATIC|SHARED SOURCE...)")
  endif()
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  file(MAKE_DIRECTORY "${headers}")

  set(objects)
  foreach(source IN LISTS ARGN)
    if(NOT source MATCHES "\\.(h|hpp)$")
      _ascendc_compile(${target} "${source}" "${headers}" object)
      list(APPEND objects "${object}")
    endif()
  endforeach()

  add_library(${target} ${type} ${objects})
  set_property(TARGET ${target} PROPERTY LINKER_LANGUAGE CXX)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${headers}>"
                                              "$<BUILD_INTERFACE:${ASCENDC_SIM_HOME}/include>")
  target_link_directories(${target} PUBLIC "$<BUILD_INTERFACE:${ASCENDC_SIM_HOME}/lib64>")
  target_link_libraries(${target} PUBLIC ascendc_core ascendcl)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
                            ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(DIRECTORY "${headers}" DESTINATION include)
endfunction()

function(_ascendc_compile target source headers result)
  get_filename_component(source "${source}" ABSOLUTE)
  get_filename_component(name "${source}" NAME)
  file(RELATIVE_PATH relative "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
  string(MD5 digest "${relative}")
  string(SUBSTRING "${digest}" 0 8 digest)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_objects/${digest}_${name}.o")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${target}_objects")

  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  get_directory_property(folder_definitions COMPILE_DEFINITIONS)
  list(APPEND definitions ${folder_definitions})
  separate_arguments(host_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  set(depfile)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20 AND NOT OPHARNESS_LAUNCHER)  # its trees are made once
    cmake_policy(SET CMP0116 NEW)
    set(depfile DEPFILE "${object}.d")
  endif()
  add_custom_command(
    OUTPUT "${object}"
    COMMAND ${OPHARNESS_LAUNCHER}  # the object cache, in a build by opharness
            "${ASCENDC_SIM_HOME}/bin/bisheng" -O2 ${host_flags} --launch-headers "${headers}"
            -MMD -MF "${object}.d" -MQ "${object}"
            "-I$<JOIN:${includes},;-I>"
            "$<$<BOOL:$<JOIN:${definitions},>>:-D$<JOIN:${definitions},;-D>>"
            "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,INCLUDE,^-(D|U|include).>"
            "$<TARGET_PROPERTY:${target},ASCENDC_OPTIONS>"
            -o "${object}" -x asc -c "${source}"
    DEPENDS "${source}"
    ${depfile}
    COMMENT "Building the kernels in ${relative}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${result} "${object}" PARENT_SCOPE)
endfunction()

function(ascendc_compile_definitions target scope)
  target_compile_definitions(${target} ${scope} ${ARGN})
endfunction()

function(ascendc_include_directories target scope)
  target_include_directories(${target} ${scope} ${ARGN})
endfunction()

function(ascendc_compile_options target scope)
  string(REGEX REPLACE "(^|;)(-D|-I|-U|-include)[; ]+" "\\1\\2" options "${ARGN}")
  foreach(option IN LISTS options)
    if(option MATCHES "^-D")
      target_compile_definitions(${target} ${scope} "${option}")
    elseif(option MATCHES "^-I(.+)")
      target_include_directories(${target} ${scope} "${CMAKE_MATCH_1}")
    elseif(option MATCHES "^(-include|-U|-std=|--cce-auto-sync)")  # the rest tune a card's code
      set_property(TARGET ${target} APPEND PROPERTY ASCENDC_OPTIONS "${option}")
    endif()
  endforeach()
endfunction()
