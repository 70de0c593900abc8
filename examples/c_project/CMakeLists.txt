cmake_minimum_required(VERSION 3.20)
project(example C)

find_package(kernelkiln REQUIRED)
kernelkiln_add_library(demo SPECS kernels/demo.py TARGETS cpu)

add_executable(main main.c)
target_link_libraries(main PRIVATE demo)
