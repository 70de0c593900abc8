"""The loops over one tile, in explicit vectors."""
