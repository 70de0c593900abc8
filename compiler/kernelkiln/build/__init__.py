"""Builds a library: traces its specs, compiles each variant in a worker, links, and publishes."""
