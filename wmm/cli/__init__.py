"""The ``wmm`` command.

So that ``wmm --help`` starts at once, `main` and `options` import nothing heavy. Each command
imports the module that does its work when it runs.
"""
