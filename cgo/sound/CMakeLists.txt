# libndtorch_sound.so and libndtorch_resample.so, if the sound libraries are in the prefix
# SOUND_LIBRARIES or on the system.
set(CMAKE_PREFIX_PATH "${SOUND_LIBRARIES}")
foreach(name sndfile mpg123 soxr)
  find_path(${name}_INCLUDE ${name}.h)
  find_library(${name}_LIBRARY ${name})
  if(NOT (${name}_INCLUDE AND ${name}_LIBRARY))
    return()
  endif()
endforeach()
add_addon(sound INCLUDES "${sndfile_INCLUDE}" "${mpg123_INCLUDE}" LIBRARIES "${sndfile_LIBRARY}" "${mpg123_LIBRARY}")
add_addon(resample INCLUDES "${soxr_INCLUDE}" LIBRARIES "${soxr_LIBRARY}")
