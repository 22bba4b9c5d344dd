get_filename_component(_flavor_prefix "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(_flavor_prefix "${_flavor_prefix}/../../../../.." ABSOLUTE)
if(NOT TARGET @ID@::@ID@)
  add_library(@ID@::@ID@ SHARED IMPORTED)
  set_target_properties(@ID@::@ID@ PROPERTIES
    IMPORTED_LOCATION "${_flavor_prefix}/@FOLDER@/@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "@INCLUDES@"
    INTERFACE_COMPILE_OPTIONS "@OPTIONS@")
endif()
