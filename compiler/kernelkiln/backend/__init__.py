"""From lowered IR to files: LLVM, the assemblers, the linker, and what is written beside them."""
