"""This package joins the measurements to asv.

The plugin needs only asv and the standard library.
"""
