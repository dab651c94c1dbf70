def advance(model, execution):
    return None
