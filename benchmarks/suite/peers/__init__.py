"""The other contenders. They run in an environment of their own: see requirements.txt."""
