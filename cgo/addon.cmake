# Builds NAME.cpp into libndtorch_NAME.so: a small library apart from the wrapper, over others that
# are in the prefix CMAKE_PREFIX_PATH or on the system.
function(add_addon name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" "INCLUDES;LIBRARIES")
  set(target ndtorch_${name})
  add_library(${target} SHARED ${name}.cpp)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_definitions(${target} PRIVATE NDTORCH_SOURCE_HASH="${NDTORCH_SOURCE_HASH}")
  target_compile_options(${target} PRIVATE -O2 -fvisibility=hidden -Wall -Wextra)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${target} SYSTEM PRIVATE ${its_INCLUDES})
  target_link_libraries(${target} PRIVATE ${its_LIBRARIES})
  # A process gets one libstdc++, and this library may be the first to ask. So it asks where libtorch
  # would. The old kind of run path also serves the libraries' own libraries.
  set(search "$ORIGIN;${LIBTORCH}/lib")
  if(CMAKE_PREFIX_PATH)
    list(APPEND search "${CMAKE_PREFIX_PATH}/lib")
  endif()
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags LINKER:--allow-shlib-undefined)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "${search}")
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()
