"""What the tests' fork server runs once, so that each process that it starts is ready at once.

A new Python process spends seconds on importing torch and loading kernels. A fork of the server
does not. The server knows none of the tests' plugins, just as a real worker would not.
"""

import distributed  # noqa: F401
import torch._dynamo  # noqa: F401

import minwidth as mw
import minwidth.cli.commands
import support  # noqa: F401

mw.run("relu", "runge", 0.2)
mw.fit("runge", depth=1, budget=1)
