"""Stand-in CUDA and HIP drivers that run a library's own GPU code on the CPU.

`session` builds the drivers from driver/ and points a program at them. A driver starts `server`,
which finds the LLVM IR behind each image; `translate` makes each kernel of it fit for the host.
"""
