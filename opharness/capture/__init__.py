"""Sees the calls that users' own tests and models make to their ops.

Most of it runs in their processes, and hands what it saw to ours through a spool folder.
"""
