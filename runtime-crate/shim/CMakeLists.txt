cmake_minimum_required(VERSION 3.16)
project(primula_tbb_shim CXX)

find_package(TBB REQUIRED)

add_library(primula_tbb_shim STATIC tbb_shim.cpp)
target_compile_features(primula_tbb_shim PRIVATE cxx_std_17)
target_link_libraries(primula_tbb_shim PRIVATE TBB::tbb)
set_target_properties(primula_tbb_shim PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)

install(TARGETS primula_tbb_shim ARCHIVE DESTINATION lib)
