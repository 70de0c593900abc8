"""Each module is a spec, and lists the `CASES` of its kernels."""
