"""Redirects other libraries' functions. Nothing here imports numpy or the libraries themselves.

installation -> imports -> swaps -> dispatch -> a function in `_substitutes`, or the original
"""
