"""Loop nests over the elements of arrays, as native code: see docs/loops.md."""
