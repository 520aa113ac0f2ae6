"""Is each custom Ascend NPU op right, and did it get slower?"""
