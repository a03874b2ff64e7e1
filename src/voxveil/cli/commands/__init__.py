"""Each module here has a Typer named `commands`, which joins the `voxveil` command.

They import the library inside their functions, so that `--help` stays quick.
"""

# In the order that the help lists them.
MODULES = (
    "demo", "login", "users", "identify", "gallery", "wyoming", "serve", "keys", "models",
    "evaluate", "calibrate", "audit", "train",
)  # fmt: skip
