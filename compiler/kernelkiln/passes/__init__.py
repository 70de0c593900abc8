"""One file for each pass. A pass changes a module in place; `pipeline` gives their order."""
