"""Users' files to typed tables, and back."""
