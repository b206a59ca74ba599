"""Tables that users upload: reading, storing, listing and deleting them."""
