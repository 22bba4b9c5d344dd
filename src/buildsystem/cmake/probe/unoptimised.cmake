# A trial learns only that targets build and what they do, and optimising them takes most of many a build.
# Libraries keep the cheap part of it, so that their tests end soon.
function(_flavor_unoptimise)
  _flavor_targets(targets "${CMAKE_SOURCE_DIR}")
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      set_property(TARGET ${target} APPEND PROPERTY COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:-O0;-U_FORTIFY_SOURCE>")
    elseif(type MATCHES "^(SHARED|STATIC|MODULE|OBJECT)_LIBRARY$")
      set_property(TARGET ${target} APPEND PROPERTY COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:-O1>")
    endif()
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _flavor_unoptimise)
