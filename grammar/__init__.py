"""The lark grammars of the model language."""
