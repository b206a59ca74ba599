"""One module for each part of the navigation. They call services and hold no business logic."""
