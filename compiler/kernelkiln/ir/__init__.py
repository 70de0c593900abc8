"""A small SSA intermediate representation in MLIR's text syntax. It knows no dialect."""
