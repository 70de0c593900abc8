"""LAPACK's functions as JAX calls them, on stacks of matrices. None raises.

Rows and columns are numbered from 1, and `info` is 0 for each matrix that has succeeded.
"""
