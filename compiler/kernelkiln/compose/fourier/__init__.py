"""Discrete Fourier transforms of any length, as loops of the host program. See docs/fft.md.

They are built as IR, and not traced as routines are: their indices come from tables and from
factors found at run time, so no analysis could drop the checks or find the turns independent.
"""
