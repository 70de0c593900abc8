"""Writes the IR as LLVM's, and has llvmlite compile that."""
