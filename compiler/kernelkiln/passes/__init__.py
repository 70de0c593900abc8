"""A pass changes a module in place, and its file has its name. `pipeline` gives their order.

The files that `pipeline` does not import hold a part of one pass, or what several share.
"""
