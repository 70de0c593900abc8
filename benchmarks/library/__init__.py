"""Library functions, such as solvers and FFTs, beside NumPy and SciPy."""

FAMILY_VARIABLE = "KERNELKILN_BENCH_FAMILY"
PEER_VARIABLE = "KERNELKILN_BENCH_PEER"
