"""Scripts for those who work on kernelkiln. Run each with `python -m tools.<name>`."""
