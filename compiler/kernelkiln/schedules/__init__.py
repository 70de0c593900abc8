"""How the body of a dispatch becomes loops: one file for each loop pattern and kind of device."""
