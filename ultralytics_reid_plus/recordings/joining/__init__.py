"""The second pass: from pieces to objects."""
