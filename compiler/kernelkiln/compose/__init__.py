"""Array operations that every front end needs, written in the few general ops of `hlo`.

They check nothing: shapes and types must already fit. A `...` axis is only ever carried along.
"""
