"""What a Python process on the simulator loads. This folder goes on its PYTHONPATH.

That Python may be one without opharness, so these files import only torch and the standard library.
"""
