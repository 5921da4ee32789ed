"""Parsers for external weather formats, with one module or package per format.

A parser converts bytes or text into Barograph's measurements, forecasts or warnings. It opens no files or
connections, and stores nothing.
"""
