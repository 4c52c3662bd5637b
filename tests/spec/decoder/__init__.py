"""A small, slow reader of Quire, written from spec/ alone. Each module follows one page.

It asserts what the pages promise. Numbers are held as their bits, in unsigned integers.
"""
