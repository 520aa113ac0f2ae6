"""`bisheng` for the simulator. The toolkit holds a copy, which runs on the standard library alone.

As the card's compiler does, it compiles a file once for the host and once for each kind of core.
It reads only the outline of the preprocessed source, and leaves names and types to g++.
"""
