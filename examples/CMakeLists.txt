# cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(ndfuse_examples C CXX Fortran)

find_package(ndfuse 1.0 REQUIRED)

add_executable(heat c/heat.c)
target_link_libraries(heat ndfuse::ndfuse)

add_executable(heat_static c/heat.c)
target_link_libraries(heat_static ndfuse::static)

add_executable(circle cpp/circle.cpp)
target_link_libraries(circle ndfuse::ndfuse)

add_executable(distances fortran/distances.f90)
target_link_libraries(distances ndfuse::ndfuse)
