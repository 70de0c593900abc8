# Meson wants a target's outputs in the build folder of its own meson.build. So this file lives in a
# folder with the library's name, and kernelkiln builds into that folder's parent.
demo = custom_target(
  input: '../kernels/demo.py',
  output: ['libdemo.so', 'demo.h'],
  depfile: 'demo.d',
  command: [
    find_program('kernelkiln'), 'build', '@INPUT@', '--name', 'demo', '--target', 'cpu',
    '--output', '@OUTDIR@/..', '--depfile', '@DEPFILE@',
  ],
)
demo_dep = declare_dependency(link_with: demo[0], sources: demo[1], include_directories: '.')
