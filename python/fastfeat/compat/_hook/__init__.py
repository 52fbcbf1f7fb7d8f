"""Redirects other libraries' functions. Nothing here imports numpy or the libraries themselves.

`installation` waits for the modules that `targets` names, and `patching` puts a dispatcher into
each function. `dispatch` gives a call to its substitute or to the original, and tells `report`.
"""
