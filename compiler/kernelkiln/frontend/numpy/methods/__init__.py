"""The methods and keywords of arrays and ufuncs that no function of NumPy stands behind."""
