"""From a spec to `hlo`."""
