"""What every other module builds on: types, dtypes, settings, and the handling of operands."""
