"""The examples as other GPU libraries run them, at one pass over memory for each step."""
