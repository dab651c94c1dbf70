"""Bounds on a model's size, far above real use, that keep reading and compiling it finite."""

CHARACTERS = 1_000_000
STATEMENTS = 10_000  # In the records of one kind.
STATEMENT_CHARACTERS = 50_000
# Passes over a model recurse, so these two together must fit in Python's stack.
EXPRESSION_DEPTH = 200  # An operator counts 1, and a pair of brackets BRACKET_DEPTH.
BLOCK_DEPTH = 100  # IF, ELSE IF and DO WHILE count 1 each.
BRACKET_DEPTH = 4
THETAS = 5_000
EFFECTS = 500  # ETAs, and likewise EPSs.
STATES = 100
COMPARTMENTS = 999
MODEL_TIMES = 1_000
SUBPOPULATIONS = 100
ELEMENTS = 2_000  # Of an array.
INCLUDE_DEPTH = 10
EXPANSION = 200_000  # Values that computed indices and `CATEGORICAL(name)` stand for, in all.
MISTAKES = 100
