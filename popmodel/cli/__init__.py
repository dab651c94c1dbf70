"""The `popmodel` command: a module for each subcommand, each a thin shell around `popmodel.api`.

A subcommand's module has `add_arguments(parser)` and `run(arguments)`, whose docstring is its help
and whose result is the exit status.
"""
